"""The `faithfulness` module."""

from typing import Any, ClassVar

import numpy as np

from iaeval_captum.errors import InputError, as_list
from iaeval_captum.measures.arrays import numbers
from iaeval_captum.measures.faithfulness import LEAST_SUBSETS, faithfulness, log_odds
from iaeval_captum.modules.base import CheckedModule, Form
from iaeval_captum.modules.columns import LABEL_OR_PROBABILITIES, OUTPUTS, SCORES, TEXT
from iaeval_captum.modules.request import Request
from iaeval_captum.modules.retrained import full_answers, models_for, training_labels
from iaeval_captum.study.evaluations.faithfulness import even_halves

_PAPER = """\
@inproceedings{park2023trak,
  title = {{TRAK}: Attributing Model Behavior at Scale},
  author = {Park, Sung Min and Georgiev, Kristian and Ilyas, Andrew and Leclerc, Guillaume and
            Madry, Aleksander},
  booktitle = {International Conference on Machine Learning},
  year = {2023}
}"""


def _indices(subsets: Any, size: int) -> list[np.ndarray]:
    """Each subset's training indices, from those or from a mask over `size` examples."""
    found = []
    for place, subset in enumerate(as_list(subsets, "subsets")):
        name = f"subsets[{place}]"
        rows = numbers(subset, name, ("training examples",))
        # Indices never repeat, so more than two of only 0 and 1 are a mask.
        if rows.dtype == bool or (len(rows) > 2 and np.isin(rows, (0, 1)).all()):
            if len(rows) != size:
                raise InputError(f"{name} is a mask of {len(rows):,}, but scores has {size:,}.")
            rows = np.flatnonzero(rows)
        is_known = (rows % 1 == 0) & (rows >= 0) & (rows < size)
        if not len(rows) or len(np.unique(rows[is_known])) < len(rows):
            raise InputError(
                f"{name} must name training examples from 0 to {size - 1:,}, each at most once."
            )
        found.append(rows.astype(np.int64))
    return found


def _by_retraining(columns: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """On the subsets that `run_study` draws, so that both share the cache's models."""
    if np.iterable(options.get("subsets")):
        raise InputError("Subsets of your own need outputs. With texts, subsets is their number.")
    request = Request(columns, options, "train_texts", "train_labels")
    scores, settings = request.scores(), request.settings
    models = models_for(request, needs_recipe=True)
    predicted = LABEL_OR_PROBABILITIES.check(full_answers(request, models), "references")
    subsets = even_halves(training_labels(request), request.train, settings.subsets, settings.seed)
    retrainers = (models.start.retrainer(settings.seed + n) for n in range(settings.repeats))
    found = (own.predict(subsets, request.texts, show_progress=request.show) for own in retrainers)
    return faithfulness(scores, subsets, np.stack([log_odds(own, predicted) for own in found]))


class Faithfulness(CheckedModule):
    """Do a method's scores predict what retraining on a subset of the training set does?

    Args:
        scores: Influence scores from any library, (examples, training examples).
        outputs: Each retrained model's output, (examples, subsets) or (examples, seeds, subsets).
        subsets: With `outputs`, what each model was trained on: indices, or a mask.
        texts: In place of `outputs`, a classifier's test texts. They need `train_texts`,
            `train_labels`, the pretrained `base`, and either the fine-tuned `model` or its
            predictions as `references`. The module then draws the subsets, and retrains.
    Returns:
        lds: The mean rank correlation of a subset's summed scores with its model's output.
        low, high: The ends of its 95% interval.
        ceiling: About the highest score that the seeds' noise allows, or None with one seed.
    """

    paper = _PAPER
    forms: ClassVar[list[Form]] = [
        {"scores": SCORES, "outputs": OUTPUTS},
        {"scores": SCORES, "texts": TEXT},
        {"scores": SCORES, "texts": TEXT, "references": LABEL_OR_PROBABILITIES},
    ]

    def _measure(self, columns: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
        if "texts" in columns:
            return _by_retraining(columns, options)
        scores, outputs = columns["scores"], columns["outputs"]
        if "subsets" not in options:
            raise InputError("With outputs, compute() also needs subsets.")
        subsets = _indices(options["subsets"], scores.shape[1])
        if len(subsets) != outputs.shape[-1] or len(subsets) < LEAST_SUBSETS:
            raise InputError(
                f"outputs has {outputs.shape[-1]:,} numbers for each test example, and subsets has "
                f"{len(subsets):,}. They must be equally many, and at least {LEAST_SUBSETS}."
            )
        return faithfulness(scores, subsets, np.moveaxis(outputs, 0, -1))
