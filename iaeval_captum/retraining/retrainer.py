"""The public face of retraining: subsets in; outputs, probabilities or models out."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch

from iaeval_captum.errors import InputError, as_list, check_count, trying
from iaeval_captum.models.identity import identity
from iaeval_captum.models.inference import evaluating
from iaeval_captum.models.loading import ModelLike, load_tokenizer, longest_input, pick_device
from iaeval_captum.models.tasks import Record, Task, task_of
from iaeval_captum.models.tasks.sequences import text_of
from iaeval_captum.retraining.base_model import described, load_base, opened
from iaeval_captum.retraining.examples import (
    GENERATED,
    PER_TEXT,
    Encoded,
    Encoder,
    Indices,
    as_example,
    as_records,
    count_outputs,
    labelled_texts,
    task_for,
    whole_numbers,
)
from iaeval_captum.retraining.job import Costs, FineTunes, Fit, Fits, Weights
from iaeval_captum.retraining.lora import lora_config
from iaeval_captum.retraining.provenance import remember
from iaeval_captum.retraining.recipe import Recipe, own_modes
from iaeval_captum.retraining.shortcuts import find_shortcuts
from iaeval_captum.retraining.stack import Stack
from iaeval_captum.retraining.subsets import Subset, TrainingSet, example_key, in_groups
from iaeval_captum.runtime.cache import Cache, CacheLike, is_intact, key_of, sealing
from iaeval_captum.runtime.progress import progress
from iaeval_captum.runtime.workers import Resources
from iaeval_captum.text.examples import TextLike, check_kind


class Retrainer:
    """Fine-tunes a pretrained model on subsets of one training set, or without them.

    A subset is a list of indices into `texts`. Its result depends on the examples in it, the
    recipe and the seed: not on their order, their indices, or what was trained before.

    With `without=True`, a method trains on all the examples but the subset's, which may be empty.
    The others keep the batches, order, dropout and loss denominators that they have in `fit()`.

    Args:
        base_model: A model's name or folder, or a Hugging Face model, which is copied. Of a PEFT
            model or adapter folder, the adapter is trained further.
        texts: Strings or pairs of strings; or, with no `labels`, the task's records.
        labels: Class numbers from 0, or what else `task` has as a record's `label`.
        task: A `Task` or its name. By default the base's own if the records suit it, else theirs.
        lora: Train new LoRA adapters and the head alone: `True` for PEFT's defaults, a rank, or a
            `peft.LoraConfig`.
        max_length: Texts are cut to this many tokens, or to the model's limit if that is lower.
        num_classes: The head's outputs. By default a model object's own, else what the labels need.
        tokenizer: By default the one saved with `base_model`.
        device: By default a GPU where there is one.
        new_head: Draw the head from `seed` even if `base_model` has one, if the task has a head.
            A head or pooler that the base lacks, or has in another size, is always drawn.
        tuned: `False` forces the model's own forward pass, with no shortcut.
        group_size: The most models that train at once. By default it suits the device's memory.
        cache: A folder that keeps each result as it finishes, or `True` for the usual one.
        workers: Local processes; see `Resources`, as for `scheduler`.

    The other arguments are the fields of `Recipe`.
    """

    @own_modes()
    def __init__(
        self,
        base_model: ModelLike,
        texts: Iterable[TextLike] | Iterable[Record],
        labels: Any = None,
        epochs: int = Recipe.epochs,
        learning_rate: float = Recipe.learning_rate,
        batch_size: int = Recipe.batch_size,
        seed: int = Recipe.seed,
        *,
        task: Task | type[Task] | str | None = None,
        lora: Any = None,
        weight_decay: float = Recipe.weight_decay,
        schedule: str = Recipe.schedule,
        warmup: float = Recipe.warmup,
        max_grad_norm: float = Recipe.max_grad_norm,
        max_length: int = 128,
        num_classes: int | None = None,
        tokenizer: Any = None,
        device: str | torch.device | None = None,
        new_head: bool = False,
        tuned: bool = True,
        precision: str = Recipe.precision,
        group_size: int | None = None,
        cache: CacheLike = None,
        workers: int | None = None,
        scheduler: Any = None,
    ) -> None:
        options = weight_decay, schedule, seed, precision, warmup, max_grad_norm
        self.recipe = Recipe(epochs, learning_rate, batch_size, *options)
        if group_size is not None:
            check_count("group_size", group_size)
        self._group_size = group_size
        self._resources = Resources(device, workers, scheduler)
        check_count("max_length", max_length, least=8)
        adapters = None if lora is None or lora is False else lora_config(lora)
        self._device, base = pick_device(device), opened(base_model)
        self._read_data(base, texts, labels, task, num_classes)
        model = load_base(base, self.num_classes, self.recipe.seed, new_head, self.task, adapters)
        self.tokenizer = load_tokenizer(base_model) if tokenizer is None else tokenizer
        self.max_length = int(min(max_length, longest_input(model)))
        if getattr(model.config, "pad_token_id", None) is None:
            pad = self.tokenizer.pad_token_id  # decoders find a text's end by its padding
            model.config.pad_token_id = self.tokenizer.eos_token_id if pad is None else pad
        self._encoder = Encoder(model, self.tokenizer, self.task, self.max_length)
        (first,) = self._encoder.training(self._records, [0])
        has_lora = adapters is not None
        #: Whether models train through the packed pass, in stacks.
        self.tuned = bool(tuned) and Stack.of(model, self.task, has_lora) is not None
        if not self.tuned:
            self._check_model(model, first)
        shortcuts = find_shortcuts(model, self.task, first) if tuned and not self.tuned else None
        model.to(self._device)
        self._job = FineTunes(model, self.task, self.recipe, has_lora, self.tuned, shortcuts)
        self._cache = Cache.of(cache)
        start = identity(model) if self._cache.folder else None
        if start is None:
            self._cache = Cache(None)
        self._determinants = start, self.task.identity(), asdict(self.recipe), self.tuned
        self._training = {
            "base": _source_of(base_model),
            "task": self.task.name,
            "options": asdict(self.recipe)
            | {"max_length": self.max_length, "new_head": bool(new_head), "tuned": bool(tuned)}
            | {"lora": lora.to_dict() if hasattr(lora, "to_dict") else np.array(lora).item()},
        }
        #: How many fine-tunes have been run.
        self.fine_tunes = 0

    def _read_data(self, base: Any, texts: Any, labels: Any, task: Any, size: int | None) -> None:
        if labels is None:
            self._records = as_records(texts, "texts")
            self.task = task_of(None, task) if task else task_for(described(base), self._records)
        else:
            self.task = task_of(None, task or "classification")
            if self.task.data == "class":
                labels = whole_numbers(labels, "labels", None)
            self._records = labelled_texts(texts, as_list(labels, "labels"), "texts")
        if size is None and self.task.data != "record":
            size = getattr(base, "num_labels", None)
        if size is not None:
            check_count("num_classes", size, least=2 if self.task.data == "class" else 1)
        size = None if size is None or self.task.data in GENERATED else int(size)
        #: The outputs of the head; `None` for a language model.
        self.num_classes: Any = count_outputs(self.task, self._records, size)

    def _check_model(self, model: Any, example: Encoded) -> None:
        task, kind = self.task, type(model).__name__
        batch = task.collate([as_example(example)], model.config.pad_token_id)
        batch = {key: value.to(model.device) for key, value in batch.items()}
        with evaluating(model), trying(f"train a {kind} for the task {task.name}"):
            logits = task.logits(model, batch)
            if task.data in PER_TEXT and logits.shape != (1, self.num_classes):
                raise InputError(
                    f"base_model is a {kind} that does not give {self.num_classes} logits for a "
                    "text. Pass a sequence classifier."
                )
            task.losses(logits, batch["labels"])

    @own_modes()
    def outputs(
        self,
        subsets: Iterable[Indices],
        tests: Iterable[Record],
        *,
        without: bool = False,
        paired: bool = False,
        show_progress: bool = False,
    ) -> np.ndarray:
        """The task's explained number for each subset's model and each test: (subsets, tests).

        A test is a record with its label, tags or completion, and perhaps a `target`; or an example
        from `task.encode` or `task.explained`. If `paired`, subset `i` gets test `i` alone, and
        there is one column.
        """
        asked = self._read_subsets(subsets, without)
        encoded = self._encoder.tests(as_records(tests, "tests"), "tests")
        return self._run(asked, encoded, without, paired, False, show_progress)[..., 0]

    @own_modes()
    def predict(
        self,
        subsets: Iterable[Indices],
        test_texts: Iterable[TextLike],
        show_progress: bool = False,
        *,
        without: bool = False,
    ) -> np.ndarray:
        """Each subset's class probabilities for every test text: (subsets, texts, classes)."""
        asked, tests = self._read_subsets(subsets, without), self._read_texts(test_texts)
        return self._run(asked, tests, without, False, True, show_progress)

    @own_modes()
    def predict_paired(
        self,
        subsets: Iterable[Indices],
        test_texts: Iterable[TextLike],
        show_progress: bool = False,
        *,
        without: bool = False,
    ) -> np.ndarray:
        """Subset `i`'s class probabilities for test text `i` alone: (subsets, classes)."""
        asked, tests = self._read_subsets(subsets, without), self._read_texts(test_texts)
        return self._run(asked, tests, without, True, True, show_progress)[:, 0]

    def fit(
        self, subset: Indices | None = None, show_progress: bool = False, *, without: bool = False
    ) -> Any:
        """A stock Hugging Face or PEFT model, fine-tuned on `subset` or on all the examples.

        `training_of` reads from it how it was trained.
        """
        if subset is None:
            subset, without = [], True
        rows = whole_numbers(subset, "subset", len(self._records), empty=without)
        return _fit([(self, [rows], without)], show_progress)[0]

    def fit_each(
        self, subsets: Iterable[Indices], show_progress: bool = False, *, without: bool = False
    ) -> list[Any]:
        """`fit` for each subset, spread over the workers."""
        return _fit([(self, self._read_subsets(subsets, without), without)], show_progress)

    def stack_size(self, subset: Indices) -> int:
        """How many models train at once, on subsets like this one."""
        data, (own,) = self._distinct(self._read_subsets([subset], False), False)
        return self._most(Costs(self._job, int(data.lengths.max())), own)

    def _most(self, costs: Costs, subset: Subset) -> int:
        return (self._group_size or costs.group_size(self._device, subset)) if self.tuned else 1

    def _run(
        self,
        subsets: list[np.ndarray],
        tests: list[Encoded],
        without: bool,
        paired: bool,
        probabilities: bool,
        show: bool,
    ) -> np.ndarray:
        if paired and len(subsets) != len(tests):
            raise InputError(f"There are {len(subsets)} subsets but {len(tests)} test texts.")
        data, distinct = self._distinct(subsets, without)
        test_keys = list(map(example_key, tests))
        asked = test_keys if paired else [key_of(*test_keys)] * len(subsets)
        keys = {place: key_of(s.key, asked[place]) for s in distinct for place in s.places}
        shelf = self._cache.shelf("fine-tunes", self._determinants, probabilities)
        done = shelf.get(list(keys.values()))
        missing = [s for s in distinct if any(keys[place] not in done for place in s.places)]
        if missing:
            costs = Costs(self._job, int(data.lengths.max()))
            # Counting stored work too, a resumed call runs on as many threads as the first did.
            seconds, memory = sum(map(costs.seconds, distinct)), costs.worker_bytes(distinct[0])
            workers = len(self._resources.devices(self._device, seconds, memory))
            groups = list(in_groups(missing, lambda subset: self._most(costs, subset), workers))
            tasks = (data.group(group, tests, paired, probabilities) for group in groups)
            with (
                progress("Fine-tunes", len(missing), show) as advance,
                self._resources.pool(self._job, self._device, seconds, memory, len(groups)) as pool,
            ):
                for number, result in pool.map(tasks):
                    new = {
                        keys[place]: (own[order] if paired else own).astype("<f4").tobytes()
                        for subset, own in zip(groups[number], result, strict=True)
                        for order, place in enumerate(subset.places)
                    }
                    shelf.put(new)
                    done |= new
                    self.fine_tunes += len(result)
                    advance(len(result))
        values = [np.frombuffer(done[keys[place]], "<f4") for place in range(len(subsets))]
        return np.stack(values).reshape(len(subsets), 1 if paired else len(tests), -1)

    def _read_texts(self, texts: Iterable[TextLike]) -> list[Encoded]:
        if self.task.data != "class":
            raise InputError(f"The task {self.task.name} has no class probabilities. Use outputs.")
        records = labelled_texts(texts, None, "test_texts")
        check_kind([text_of(self._records[0])], [text_of(records[0])], "test_texts")
        return self._encoder.tests(records, "test_texts")

    def _read_subsets(self, subsets: Iterable[Indices], without: bool) -> list[np.ndarray]:
        arrays = [
            whole_numbers(subset, f"subsets[{place}]", len(self._records), empty=without)
            for place, subset in enumerate(subsets)
        ]
        if not arrays:
            raise InputError("subsets is empty.")
        return arrays

    def _distinct(
        self, subsets: list[np.ndarray], without: bool
    ) -> tuple[TrainingSet, list[Subset]]:
        used = np.arange(len(self._records)) if without else np.unique(np.concatenate(subsets))
        data = TrainingSet(self._encoder.training(self._records, used))
        return data, data.distinct([np.searchsorted(used, subset) for subset in subsets], without)

    def _model_path(self, subset: Subset) -> Path | None:
        key = subset.key.hex()
        return self._cache.path("models", self._determinants, key, suffix=".safetensors")

    @torch.no_grad()
    def _trained(self, subset: Subset, weights: Weights) -> Any:
        model = copy.deepcopy(self._job.model)
        for name, tensor in (*model.named_parameters(), *model.named_buffers()):
            if name in weights:
                tensor.copy_(torch.from_numpy(weights[name]))
        remember(model, self._training | {"examples": len(subset.rows) - len(subset.removed)})
        return model.eval()


def _source_of(base_model: ModelLike) -> str | None:
    """An object may have changed since it was loaded, so no name stands for it."""
    if isinstance(base_model, torch.nn.Module):
        return None
    return str(Path(base_model).resolve() if Path(base_model).is_dir() else base_model)


def fit_all(retrainers: Sequence[Retrainer], show_progress: bool = False) -> list[Any]:
    """`fit()` for each retrainer, such as one for each seed, spread over the first's workers."""
    return _fit([(one, [np.empty(0, np.int64)], True) for one in retrainers], show_progress)


@own_modes()
def _fit(requests: list[tuple[Retrainer, list[np.ndarray], bool]], show: bool) -> list[Any]:
    """The models of some (retrainer, subsets, without), from the cache where they are in it."""
    models: dict[tuple[int, int], Any] = {}
    missing = []

    def keep(number: int, subset: Subset, weights: Weights) -> None:
        for place in subset.places:
            models[number, place] = requests[number][0]._trained(subset, weights)

    for number, (retrainer, subsets, without) in enumerate(requests):
        data, distinct = retrainer._distinct(subsets, without)
        for subset in distinct:
            if (path := retrainer._model_path(subset)) is not None and is_intact(path):
                keep(number, subset, safetensors.numpy.load_file(path))
            else:
                missing.append((number, (retrainer, data, subset)))
    for place, weights in _train([work for _, work in missing], show) if missing else ():
        number, (retrainer, _, subset) = missing[place]
        retrainer.fine_tunes += 1
        if (path := retrainer._model_path(subset)) is not None:
            with sealing(path) as draft:
                draft.write_bytes(safetensors.numpy.save(weights))
        keep(number, subset, weights)
    return [models[key] for key in sorted(models)]


def _train(
    work: list[tuple[Retrainer, TrainingSet, Subset]], show: bool
) -> Iterator[tuple[int, Weights]]:
    """Each fine-tune's position and weights, as they finish."""
    first, data, largest = work[0]
    costs, resources = Costs(first._job, int(data.lengths.max())), first._resources
    needs = sum(costs.seconds(subset) for *_, subset in work), costs.worker_bytes(largest)
    steps = [one.recipe.count_steps(len(subset.rows)) for one, _, subset in work]
    # Predicting one example shows whether the model has diverged.
    fits = (Fit(one._job, own.group([s], own.examples[:1], False, False)) for one, own, s in work)
    is_here = len(work) == 1 or len(resources.devices(first._device, *needs)) == 1
    with progress("Fine-tuning steps", sum(steps), show) as advance:
        if is_here and resources.scheduler is None:  # the bar can follow each step
            for place, fit in enumerate(fits):
                yield place, fit.run(work[place][0]._device, advance)
            return
        with resources.pool(Fits(), first._device, *needs, len(work)) as pool:
            for place, weights in pool.map(fits):
                advance(steps[place])
                yield place, weights
