"""The training examples' short gradient vectors, on disk in shards that resume."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from iaeval_captum.influence.whole_model.base import Backpropagation, check_finite
from iaeval_captum.influence.whole_model.examples import Examples
from iaeval_captum.influence.whole_model.objectives import PerExample
from iaeval_captum.influence.whole_model.sketch import Sketch
from iaeval_captum.models.inference import device_of, evaluating
from iaeval_captum.models.tokens import to_device
from iaeval_captum.runtime.cache import is_intact, sealing
from iaeval_captum.runtime.progress import progress
from iaeval_captum.runtime.workers import Resources

#: A shard has at most this many examples, or tokens, or numbers.
_SHARD_ROWS, _SHARD_TOKENS, _SHARD_NUMBERS = 1024, 2**15, 2**25
#: The most directions in which the ridge solve tells the training set from noise.
RANK = 256


class Sketched(NamedTuple):
    """Examples' vectors, the sizes of their gradients at the logits, and the function's values."""

    vectors: Tensor
    sizes: Tensor
    values: Tensor

    @classmethod
    def of(cls, rows: Tensor) -> "Sketched":
        return cls(rows[:, :-2], rows[:, -2], rows[:, -1])


@dataclass(frozen=True)
class Sketcher:
    """The job of turning examples into vectors, which workers can do too."""

    passes: Backpropagation
    sketch: Sketch
    function: PerExample

    def __call__(self, examples: Examples) -> Sketched:
        return Sketched.of(self._rows(examples))

    def _rows(self, examples: Examples) -> Tensor:
        found: Any = None
        for batch in self.passes.batches(examples, self.function):
            vectors = self.sketch(batch.factors)
            if found is None:
                found = vectors.new_empty(len(examples), self.sketch.dimension + 2)
            rows = to_device(batch.rows, found.device)
            others = (own.to(vectors)[:, None] for own in (batch.sizes, batch.values))
            found[rows] = torch.cat([vectors, *others], dim=1)
        check_finite(found.sum(1), examples.role, examples.rows)
        return found

    def start(self, device: torch.device) -> Callable[[Examples], np.ndarray]:
        if device_of(self.passes.model) != device:
            self.passes.model.to(device)

        def shard(examples: Examples) -> np.ndarray:
            with evaluating(self.passes.model):
                return self._rows(examples).cpu().numpy()

        return shard


def save(path: Path, array: np.ndarray) -> None:
    with sealing(path) as draft, draft.open("wb") as file:
        np.save(file, array)


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class GradientIndex:
    """The vectors of distinct `examples` under one set of weights, in the folder `folder`.

    The examples lie in an order that follows from their content, and so not from the dataset's.
    """

    def __init__(self, folder: Path, examples: Examples, sketcher: Sketcher) -> None:
        self._examples, self.sketcher = examples, sketcher
        most = max(1, min(_SHARD_ROWS, _SHARD_NUMBERS // sketcher.sketch.dimension))
        # Each example takes a share of a shard, by its row or by its tokens.
        shares = np.maximum(1 / most, examples.lengths / _SHARD_TOKENS)
        numbers = (np.cumsum(shares) - shares / 2).astype(int)
        bounds = [*np.unique(numbers, return_index=True)[1].tolist(), len(examples)]
        self._shards = {
            folder / f"shard-{start}.npy": slice(start, stop) for start, stop in pairwise(bounds)
        }
        self._checked: dict[Path, Any] = {}
        self._on_device: dict[Path, Tensor] = {}

    def complete(self, resources: Resources, show_progress: bool) -> None:
        """Build the shards that are missing or damaged. The model must hold the right weights."""
        unknown = [path for path in self._shards if self._checked.get(path, 0) != _stamp(path)]
        missing = [path for path in unknown if not is_intact(path)]
        if missing:
            model, examples = self.sketcher.passes.model, self._examples
            weights = sum(weight.numel() for weight in model.parameters())
            seconds = 4 * weights * int(examples.lengths.sum()) / 6e10
            tasks = [examples.take(self._shards[path]) for path in missing]
            home, count = device_of(model), len(tasks)
            with (
                progress("Gradient index", sum(map(len, tasks)), show_progress) as advance,
                resources.pool(self.sketcher, home, seconds, 12 * weights, count) as pool,
            ):
                for number, vectors in pool.map(tasks):
                    save(missing[number], vectors)
                    advance(len(vectors))
        self._checked |= {path: _stamp(path) for path in unknown}

    def shards(self, device: torch.device) -> Iterator[tuple[slice, Sketched]]:
        """The rows that each shard covers, and what it holds for them."""
        for path, rows in self._shards.items():
            if (shard := self._on_device.get(path)) is None:
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "The given NumPy array is not writable")
                    shard = torch.from_numpy(np.load(path, mmap_mode="r")).to(device)
                if shard.is_cuda and 2 * torch.cuda.mem_get_info(device)[0] > _total(device):
                    self._on_device[path] = shard  # while half of the memory is still free
            yield rows, Sketched.of(shard)

    def products(self, queries: Tensor) -> Tensor:
        """Each of `queries` with each example's vector: (queries, examples)."""
        found = queries.new_empty(len(self._examples), len(queries))
        for rows, shard in self.shards(queries.device):
            torch.mm(shard.vectors, queries.T, out=found[rows])
        return found.T

    def summary(self, device: torch.device) -> Tensor:
        """Three rows: the length of each example's vector, its size and its value."""
        shards = (own for _, own in self.shards(device))
        return torch.cat([torch.stack([own.vectors.norm(dim=1), *own[1:]]) for own in shards], 1)

    def covariance_root(self, weights: Tensor, rank: int) -> Tensor:
        """`B`, (dimension, rank), such that `B Bᵀ` is near `Σ weights[i] v[i] v[i]ᵀ`.

        This is Nyström's approximation after one power step. It is exact where `rank` is at least
        the number of examples, or the dimension.
        """
        dimension = self.sketcher.sketch.dimension
        rank = min(rank, dimension, len(weights))

        def times(basis: Tensor) -> Tensor:
            total = torch.zeros_like(basis)
            for rows, shard in self.shards(basis.device):
                total.addmm_(shard.vectors.T, shard.vectors @ basis * weights[rows, None])
            return total

        start = torch.randn(dimension, rank, generator=torch.Generator().manual_seed(0))
        basis = torch.linalg.qr(times(start.to(weights))).Q
        image = times(basis)
        values, vectors = torch.linalg.eigh((basis.T @ image).cpu().double())
        kept = values > 10 * torch.finfo(weights.dtype).eps * values[-1]
        return image @ (vectors[:, kept] * values[kept].rsqrt()).to(image)


def _total(device: torch.device) -> int:
    return torch.cuda.get_device_properties(device).total_memory
