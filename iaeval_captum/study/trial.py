"""One seed of an evaluation: a full model, its predictions, and each method's evidence for them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import torch

from iaeval_captum.measures.ranking import top_k
from iaeval_captum.models.tasks import Example
from iaeval_captum.models.trained import TrainedModel
from iaeval_captum.study.evidence import Evidence, evidence_probabilities, for_and_against
from iaeval_captum.study.setup import Setup
from iaeval_captum.study.sizes import Sizes
from iaeval_captum.text.examples import Text

#: Evidence that models are trained on: "sufficiency" or "completeness", and the subsets' size.
Step = tuple[str, int]
T = TypeVar("T")


@dataclass(frozen=True)
class Trial:
    """`rows` are the chosen test examples.

    A copy with another `seed` or other `sizes` shares what was computed, so nothing is done twice.
    `targets` say what is explained, for a task whose full models could disagree on it.
    """

    setup: Setup
    trained: TrainedModel
    rows: np.ndarray
    sizes: Sizes
    seed: int
    targets: Sequence[Example] = ()
    _known: dict[Any, Any] = field(default_factory=dict)

    def _once(self, key: Any, compute: Callable[[], T]) -> T:
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]

    def resized(self, **sizes: int) -> "Trial":
        return replace(self, sizes=replace(self.sizes, **sizes))

    @property
    def texts(self) -> list[Text]:
        return [self.setup.source.test_texts[row] for row in self.rows]

    @property
    def all_probabilities(self) -> np.ndarray:
        """A classifier's, for all of the test data."""
        records = self.setup.source.test.records
        return self._once("probabilities", lambda: self.trained.probabilities(records))

    @property
    def probabilities(self) -> np.ndarray:
        """Of each class or, for another task with log-odds, against and for what is explained."""
        if self.setup.source.has_classes:
            return self.all_probabilities[self.rows]
        return for_and_against(self._outputs)

    @property
    def _outputs(self) -> np.ndarray:
        return self._once("outputs", lambda: self.trained.outputs(self.targets))

    @property
    def predicted(self) -> np.ndarray:
        return self.probabilities.argmax(1)

    @property
    def full_model(self) -> dict[str, Any]:
        """A classifier's accuracy on all the test data and its predictions, or else the outputs."""
        if not self.setup.source.has_classes:
            return {"outputs": self._outputs.tolist()}
        right = self.all_probabilities.argmax(1) == self.setup.source.test_labels
        return {"accuracy": float(100 * right.mean()), "predicted": self.predicted.tolist()}

    def examples(self, rows: np.ndarray | None = None) -> Sequence[Example]:
        """The chosen test examples, or a classifier's `rows`, labelled with what is explained."""
        if self.targets:
            return self.targets
        records, labels = self.setup.source.test.records, self.all_probabilities.argmax(1).tolist()
        rows = self.rows if rows is None else rows
        return self.trained.encode([records[row] | {"label": labels[row]} for row in rows])

    @property
    def queries(self) -> Sequence[Any]:
        """The chosen test examples, as `paired_probabilities` takes them."""
        return self.targets or self.texts

    def _stream(self, name: str, rows: np.ndarray) -> Iterator[np.ndarray]:
        setup, examples = self.setup, self.examples(rows)
        for method in setup.methods:
            if method.name == name:
                return method.scores(self.trained, rows, examples, setup.show)
        texts = [setup.source.test_texts[row] for row in rows]
        return setup.controls.scores(name, texts, [own["labels"] for own in examples], self.seed)

    def _key(self, name: str) -> tuple[str, int | None]:
        """Only a control's scores depend on the seed."""
        return name, self.seed if name in self.setup.controls.names else None

    def scores(self, name: str) -> np.ndarray:
        """A method's or a control's scores for the chosen test examples."""

        def compute() -> np.ndarray:
            return np.stack(list(self._stream(name, self.rows)))

        return compute() if name in self.setup.controls.names else self._once((name,), compute)

    def top(self, name: str, k: int, rows: np.ndarray | None = None) -> np.ndarray:
        """The top `k` training indices for these rows of the test data, or for the chosen ones."""

        def compute() -> np.ndarray:
            scores = self.scores(name) if rows is None else self._stream(name, rows)
            lines = (torch.from_numpy(row.astype(np.float64))[None] for row in scores)
            return np.concatenate([top_k(line, k)[0].numpy() for line in lines])

        return self._once((self._key(name), k, None if rows is None else rows.tobytes()), compute)

    def evidence(self, name: str) -> Evidence:
        size, seed = len(self.setup.source.train), self.setup.settings.seed
        return self._once(
            (self._key(name), self.sizes),
            lambda: Evidence.of(self.scores(name), size, self.sizes, seed),
        )

    def train_on_evidence(self, steps: Sequence[Step]) -> None:
        """Train all that is new in one call, in which equal subsets train once."""
        jobs = [
            (kind, size, name, self.seed)
            for name in self.setup.names
            for kind, size in steps
            if (kind, size, name, self.seed) not in self._known
        ]
        if jobs:
            groups = [
                getattr(self.resized(**{f"{kind}_k": size}).evidence(name), kind)
                for kind, size, name, _ in jobs
            ]
            retrainer = self.setup.evidence_retrainer(self.seed)
            found = evidence_probabilities(retrainer, groups, self.queries, self.setup.show)
            self._known.update(zip(jobs, found, strict=True))

    def evidence_probabilities(self, kind: str) -> dict[str, np.ndarray]:
        """By method, the probabilities from the models that were trained on its evidence."""
        size = getattr(self.sizes, f"{kind}_k")
        self.train_on_evidence([(kind, size)])
        return {name: self._known[kind, size, name, self.seed] for name in self.setup.names}

    def describe(self, example: Example) -> str:
        """What an encoded example's labels stand for."""
        source = self.setup.source
        if source.has_classes:
            return source.train.names[example["labels"]]
        return self.trained.describe(example)

    def training_example(self, index: int) -> dict[str, Any]:
        """As results show it. A completion is part of the text, so it is no label."""
        source = self.setup.source
        (example,) = self.trained.encode([source.train.records[index]])
        return {
            "row": int(source.train_rows[index]),
            "text": list(source.train_texts[index]),
            "label": "" if source.task.target_key == "completion" else self.describe(example),
        }
