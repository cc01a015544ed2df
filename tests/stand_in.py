"""A stand-in for a GPU, so that device code is checked on any machine.

    with StandIn() as gpu:
        work(device=gpu.device)
    assert len(gpu.waits) == 1

Its tensors are torch's meta tensors: they have shapes and types but no values, and whatever is read
back from them is zeros. Mixing them with CPU tensors fails at once, as does float64 on the device.
`waits` and `transfers` list the `file:line` of each operation at which the host would wait for the
device, and of each copy to it. Neither should grow with the number of steps in a loop.
"""

import traceback
from pathlib import Path

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten
_TORCH = str(Path(torch.__file__).parent)
_INDEXING = aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_


def _caller():
    frames = (frame for frame in reversed(traceback.extract_stack()) if frame.filename != __file__)
    frame = next(frame for frame in frames if not frame.filename.startswith(_TORCH))
    return f"{frame.filename}:{frame.lineno}"


def _tensors(values):
    return [value for value in tree_leaves(values) if isinstance(value, torch.Tensor)]


class StandIn(TorchDispatchMode):
    device = torch.device("meta")

    def __init__(self):
        super().__init__()
        self.waits, self.transfers = [], []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        inputs, operation = _tensors((args, kwargs)), func.overloadpacket
        on_device = any(tensor.is_meta for tensor in inputs)
        on_host = any(tensor.is_cpu and tensor.ndim for tensor in inputs)
        if operation in (aten.copy_, aten._to_copy):
            source = args[-1] if operation is aten._to_copy else args[1]
            target = args[0].device if operation is aten.copy_ else kwargs.get("device")
            if source.is_cpu and target == self.device:
                self.transfers.append(_caller())
            elif source.is_meta and target == torch.device("cpu"):
                self.waits.append(_caller())
                zeros = torch.zeros(source.shape, dtype=kwargs.get("dtype") or source.dtype)
                return args[0].copy_(zeros) if operation is aten.copy_ else zeros
        elif on_device and operation in (aten._local_scalar_dense, aten.equal, aten.allclose):
            self.waits.append(_caller())
            return torch.zeros((), dtype=args[0].dtype).item()
        elif on_device and operation in _INDEXING and args[0].is_meta:
            indices = _tensors(args[1])
            assert not any(index.dtype == torch.bool for index in indices), "a mask makes a wait"
            self.transfers += [_caller() for index in indices if index.is_cpu]
        elif on_device:
            assert not on_host, f"{func} mixes devices at {_caller()}"
            waits = torch.Tag.dynamic_output_shape in func.tags
            assert not waits, f"{func} waits to learn its output's shape at {_caller()}"
        result = func(*args, **kwargs)
        wide = any(tensor.is_meta and tensor.dtype == torch.float64 for tensor in _tensors(result))
        assert not wide, f"{func} gives float64 at {_caller()}"
        return result
