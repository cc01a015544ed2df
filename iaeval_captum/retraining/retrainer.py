"""The public face of retraining: subsets in, probabilities out."""

import copy
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import numpy as np
import safetensors.torch
import torch

from iaeval_captum.errors import InputError, check_count
from iaeval_captum.models.anatomy import anatomy_of
from iaeval_captum.models.inference import identity, logits
from iaeval_captum.models.loading import ModelLike, load_tokenizer, longest_input, pick_device
from iaeval_captum.models.readable import check_tokens
from iaeval_captum.models.tokens import Tokens, tokenize
from iaeval_captum.outputs import replacing
from iaeval_captum.retraining.base_model import load_base
from iaeval_captum.retraining.costs import Costs
from iaeval_captum.retraining.job import FineTunes, checked
from iaeval_captum.retraining.modes import own_modes
from iaeval_captum.retraining.recipe import Recipe
from iaeval_captum.retraining.subsets import Corpus, Subset, in_groups
from iaeval_captum.runtime.cache import Cache, CacheLike, key_of
from iaeval_captum.runtime.progress import progress
from iaeval_captum.runtime.workers import Resources
from iaeval_captum.text.examples import Text, TextLike, as_texts, check_kind

Indices = Sequence[int] | np.ndarray | torch.Tensor


class Retrainer:
    """Fine-tunes a pretrained model on subsets of one training set.

    A subset is a list of indices into `texts`. Its result depends on the texts and labels in it,
    the recipe and the seed: not on their order, their indices, or what was trained before.

    Args:
        base_model: A model's name or folder, or a Hugging Face classifier, which is copied.
        texts: Strings, or pairs of strings.
        labels: Class numbers from 0.
        max_length: Texts are cut to this many tokens, or to the model's limit if that is lower.
        num_classes: By default that of a classifier object, else one more than the highest label.
        tokenizer: By default the one saved with `base_model`.
        device: By default a GPU where there is one.
        new_head: Draw the classification head from `seed` even if `base_model` has one.
        tuned: `False` forces the model's own forward pass.
        group_size: The most models that train at once. By default it suits the device's memory.
        cache: A folder that keeps each result as it finishes, or `True` for the usual one.
        workers: Local processes; see `Resources`, as for `scheduler`.

    The other arguments are the fields of `Recipe`.
    """

    @own_modes()
    def __init__(
        self,
        base_model: ModelLike,
        texts: Iterable[TextLike],
        labels: Indices,
        epochs: int = Recipe.epochs,
        learning_rate: float = Recipe.learning_rate,
        batch_size: int = Recipe.batch_size,
        seed: int = Recipe.seed,
        *,
        weight_decay: float = Recipe.weight_decay,
        schedule: str = Recipe.schedule,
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
        self.recipe = Recipe(
            epochs, learning_rate, batch_size, weight_decay, schedule, seed, precision
        )
        if group_size is not None:
            check_count("group_size", group_size)
        self._group_size = group_size
        self._resources = Resources(device, workers, scheduler)
        check_count("max_length", max_length, least=8)
        self._texts = as_texts(texts, "texts")
        if num_classes is None:
            num_classes = getattr(base_model, "num_labels", None)
        if num_classes is not None:
            check_count("num_classes", num_classes, least=2)
        self._labels = _whole_numbers(labels, "labels", num_classes)
        if len(self._labels) != len(self._texts):
            raise InputError(f"There are {len(self._texts)} texts but {len(self._labels)} labels.")
        self.num_classes = int(num_classes or max(2, self._labels.max() + 1))
        self._device = device = pick_device(device)
        model = load_base(base_model, self.num_classes, self.recipe.seed, new_head).to(device)
        self._model = model
        self.tokenizer = load_tokenizer(base_model) if tokenizer is None else tokenizer
        self.max_length = int(min(max_length, longest_input(model)))
        if getattr(model.config, "pad_token_id", None) is None:
            pad = self.tokenizer.pad_token_id  # decoders find a text's end by its padding
            model.config.pad_token_id = self.tokenizer.eos_token_id if pad is None else pad
        first = self._tokenize(self._texts, "texts", [0])
        if logits(model, first).shape != (1, self.num_classes):
            raise InputError(
                f"base_model is a {type(model).__name__} that does not give "
                f"{self.num_classes} logits for a text. Pass a sequence classifier."
            )
        trainable = all(weight.requires_grad for weight in model.parameters())
        self.tuned = tuned and trainable and anatomy_of(model) is not None
        self._job = FineTunes(model, self.recipe, self.tuned)
        self._cache = Cache.of(cache)
        start = identity(model) if self._cache.folder else None
        if start is None:
            self._cache = Cache(None)
        self._determinants = start, asdict(self.recipe), self.tuned
        #: How many fine-tunes have been run.
        self.fine_tunes = 0

    @own_modes()
    def predict(
        self,
        subsets: Iterable[Indices],
        test_texts: Iterable[TextLike],
        show_progress: bool = False,
    ) -> np.ndarray:
        """Each subset's probabilities for every test text: (subsets, texts, classes)."""
        return self._predict(self._read_subsets(subsets), test_texts, False, show_progress)

    @own_modes()
    def predict_paired(
        self,
        subsets: Iterable[Indices],
        test_texts: Iterable[TextLike],
        show_progress: bool = False,
    ) -> np.ndarray:
        """Subset `i`'s probabilities for test text `i` alone: (subsets, classes)."""
        return self._predict(self._read_subsets(subsets), test_texts, True, show_progress)[:, 0]

    @own_modes()
    def fit(self, subset: Indices | None = None, show_progress: bool = False) -> Any:
        """A Hugging Face classifier fine-tuned on `subset`, or on all the examples."""
        size = len(self._texts)
        rows = np.arange(size) if subset is None else _whole_numbers(subset, "subset", size)
        corpus, (only,) = self._distinct([rows])
        path = self._cache.path("models", self._determinants, only.key.hex(), suffix=".safetensors")
        if path is not None:
            with suppress(OSError, safetensors.SafetensorError):  # not there, or cut short
                weights = safetensors.torch.load_file(path)
                model = copy.deepcopy(self._model)
                model.load_state_dict(weights)
                return model.eval()
        group, engine = (
            corpus.group([only], corpus.tokens.take(np.arange(1)), False),
            self._job.engine(),
        )
        with progress(
            "Fine-tuning steps", self.recipe.count_steps(len(rows)), show_progress
        ) as advance:
            engine.train(group.tokens, group.labels, advance)
        checked(engine.predict(group.tests, group.rows))
        self.fine_tunes += 1
        model = engine.export()
        if path is not None:
            weights = {name: w.to("cpu", copy=True) for name, w in model.state_dict().items()}
            with replacing(path) as draft:
                draft.write_bytes(safetensors.torch.save(weights))
        return model

    def _predict(
        self, subsets: list[np.ndarray], texts: Iterable[TextLike], paired: bool, show: bool
    ) -> np.ndarray:
        tests = self._tokenize_tests(texts)
        if paired and len(subsets) != len(tests):
            raise InputError(f"There are {len(subsets)} subsets but {len(tests)} test texts.")
        corpus, distinct = self._distinct(subsets)
        test_keys = [tests.key(row) for row in range(len(tests))]
        asked = test_keys if paired else [key_of(*test_keys)] * len(subsets)
        keys = {place: key_of(s.key, asked[place]) for s in distinct for place in s.places}
        shelf = self._cache.shelf("fine-tunes", self._determinants)
        done = shelf.get(list(keys.values()))
        missing = [s for s in distinct if any(keys[place] not in done for place in s.places)]
        if missing:
            costs, longest = Costs(self._model, self.recipe), int(corpus.tokens.lengths.max())
            # Counting stored work too, a resumed call runs on as many threads as the first did.
            seconds = sum(costs.seconds(len(s.rows), s.tokens) for s in distinct)
            memory = costs.worker_bytes(len(distinct[0].rows), longest)

            def most(size: int) -> int:
                return self._group_size or costs.group_size(self._device, size, longest)

            groups = list(in_groups(missing, most if self.tuned else lambda size: 1))
            with (
                progress("Fine-tunes", len(missing), show) as advance,
                self._resources.pool(self._job, self._device, seconds, memory, len(groups)) as pool,
            ):
                for number, result in pool.map(corpus.group(g, tests, paired) for g in groups):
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
        return np.stack(values).reshape(len(subsets), -1, self.num_classes)

    def _tokenize(self, texts: list[Text], name: str, rows: Sequence[int] | np.ndarray) -> Tokens:
        tokens = tokenize(self.tokenizer, [texts[row] for row in rows], self.max_length)
        check_tokens(self._model, tokens, lambda row: f"{name}[{rows[row]}]")
        return tokens

    def _tokenize_tests(self, texts: Iterable[TextLike]) -> Tokens:
        rows = as_texts(texts, "test_texts")
        check_kind(self._texts, rows, "test_texts")
        return self._tokenize(rows, "test_texts", range(len(rows)))

    def _read_subsets(self, subsets: Iterable[Indices]) -> list[np.ndarray]:
        arrays = [
            _whole_numbers(subset, f"subsets[{place}]", len(self._texts))
            for place, subset in enumerate(subsets)
        ]
        if not arrays:
            raise InputError("subsets is empty.")
        return arrays

    def _distinct(self, subsets: list[np.ndarray]) -> tuple[Corpus, list[Subset]]:
        used = np.unique(np.concatenate(subsets))
        corpus = Corpus(self._tokenize(self._texts, "texts", used), self._labels[used])
        return corpus, corpus.distinct([np.searchsorted(used, subset) for subset in subsets])


def _whole_numbers(values: Indices, name: str, limit: int | None) -> np.ndarray:
    array = np.empty(0)
    with suppress(ValueError):  # ragged lists are refused below
        array = np.asarray(values.cpu() if isinstance(values, torch.Tensor) else values)
    if array.ndim != 1 or not array.size or array.dtype.kind not in "iu":
        raise InputError(f"{name} must be a list of whole numbers, and not empty.")
    outside = np.flatnonzero((array < 0) | (array >= (limit or np.inf)))
    if outside.size:
        bounds = "0 or more" if limit is None else f"from 0 to {limit - 1}"
        raise InputError(f"{name}[{outside[0]}] is {array[outside[0]]}; it must be {bounds}.")
    return array.astype(np.int64)
