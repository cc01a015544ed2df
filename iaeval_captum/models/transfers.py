"""Sending many steps' small arrays to a device at once.

A copy from ordinary memory makes the host wait until the device has finished all queued work. So
the arrays of many steps are gathered in pinned memory, and cross in one asynchronous copy.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

#: Gives the tensor that will hold an array on the device.
Send = Callable[[np.ndarray], Tensor]

_Step = TypeVar("_Step")
_Ready = TypeVar("_Ready")
_BLOCK_BYTES = 2**23


class _Blocks:
    """A `Send` whose tensors get their values at `flush`."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._free = device, 0
        self.pairs: list[tuple[Tensor, Tensor]] = []

    def __call__(self, array: np.ndarray) -> Tensor:
        source = torch.from_numpy(np.ascontiguousarray(array))
        size = 16 * (source.nbytes // 16 + 1)  # every type stays aligned
        if size > self._free:
            self._free = max(size, _BLOCK_BYTES)
            pinned = self._device.type == "cuda"
            host = torch.empty(self._free, dtype=torch.uint8, pin_memory=pinned)
            self.pairs.append((host, torch.empty_like(host, device=self._device)))
        host, remote = self.pairs[-1]
        start = len(host) - self._free
        span = slice(start, start + source.nbytes)
        self._free -= size
        host.numpy()[span] = source.numpy().reshape(-1).view(np.uint8)
        return remote[span].view(source.dtype).view(source.shape)

    def flush(self) -> None:
        for host, remote in self.pairs:
            remote.copy_(host, non_blocking=True)


def sent_ahead(
    steps: Iterable[_Step], prepare: Callable[[_Step, Send], _Ready], device: torch.device
) -> Iterator[_Ready]:
    """`prepare(step, send)` for each step. It may keep what `send` returns, but not read it."""
    if device.type == "cpu":
        yield from (prepare(step, torch.from_numpy) for step in steps)
        return
    blocks, ready = _Blocks(device), []
    for step in steps:
        ready.append(prepare(step, blocks))
        if len(blocks.pairs) > 2:
            blocks.flush()
            yield from ready
            blocks, ready = _Blocks(device), []
    blocks.flush()
    yield from ready
