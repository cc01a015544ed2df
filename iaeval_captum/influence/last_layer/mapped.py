"""Training features in a cache folder, mapped from disk so that they need not fit in memory."""

import warnings
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from iaeval_captum.models.inference import Allocate
from iaeval_captum.outputs import replacing
from iaeval_captum.runtime.progress import Advance

_BLOCK = 2**20


def _read(files: list[Path], device: torch.device) -> list[Tensor]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return [torch.from_numpy(np.load(file, mmap_mode="r")).to(device) for file in files]


def mapped(
    stem: Path, device: torch.device, compute: Callable[[Allocate], object], advance: Advance
) -> list[Tensor]:
    """The features and logits stored at `stem`. If they are not whole, `compute` fills them."""
    files = [stem.with_suffix(f".{name}.npy") for name in ("features", "logits")]
    with suppress(OSError, ValueError, EOFError):
        stored = _read(files, device)
        advance(len(stored[0]))
        return stored
    with ExitStack() as stack:
        drafts = iter([stack.enter_context(replacing(file)) for file in files])

        def allocate(like: Tensor, rows: int) -> Tensor:
            draft, dtype = next(drafts), like[:0].cpu().numpy().dtype
            array = np.lib.format.open_memmap(draft, "w+", dtype, (rows, *like.shape[1:]))
            # Writing the zeros claims the space. A full disk would crash a write to the map.
            with draft.open("rb+") as file:
                file.seek(array.offset)
                for start in range(0, array.nbytes, _BLOCK):
                    file.write(bytes(min(_BLOCK, array.nbytes - start)))
            return torch.from_numpy(array)

        compute(allocate)
    return _read(files, device)
