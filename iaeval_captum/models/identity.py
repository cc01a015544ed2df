"""Hashes of models and training sets, so that a result is reused only while it still holds."""

import ctypes
import dis
import functools
import os
import pickle
import sys
import weakref
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import torch
import xxhash
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils import data as torch_data

_LIBRARIES = ("torch.nn.modules.", "transformers.", "peft.")
_BOOKKEEPING = frozenset(vars(nn.Module()))
# Settings that say where a model came from or how it was used, and change no output.
_NO_EFFECT = frozenset(
    {"name_or_path", "base_model_name_or_path", "architectures", "auto_mapping", "revision"}
    | {"transformers_version", "peft_version", "id2label", "label2id", "dtype", "use_cache"}
    | {"generation_config", "warnings_issued", "inference_mode", "gradient_checkpointing"}
)
_PRIVATE_SETTINGS = frozenset(
    {"_active_adapter", "_disable_adapters", "_attn_implementation_internal"}
)
_table_hashes: dict[int, str] = {}


def is_unmodified(module: nn.Module) -> bool:
    """Whether a module runs the code of torch, transformers or PEFT, with no hook or patch."""
    return (
        type(module).__module__.startswith(_LIBRARIES)
        and not (module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module))
        and not (module._backward_hooks or module._backward_pre_hooks)
    )


def _is_installed(code: Any) -> bool:
    """Whether a class or function comes from a library, and so is known by its name."""
    home = str(code.__module__)
    path = getattr(sys.modules.get(home), "__file__", None) or ""
    return home.partition(".")[0] in sys.stdlib_module_names or "-packages" in path


def _settings(owner: Any, private: bool = False) -> list[tuple[str, Any]]:
    """The attributes of a module or a configuration that may change a model's outputs."""
    values = vars(owner)
    return [
        (key, sorted(values[key], key=str) if isinstance(values[key], set) else values[key])
        for key in sorted(values.keys() - _BOOKKEEPING)
        if private or key in _PRIVATE_SETTINGS or not (key[0] == "_" or key in _NO_EFFECT)
    ]


def _exists(path: str) -> bool:
    return os.access(path.replace("\0", " ").encode(errors="replace"), os.F_OK)


@functools.cache
def _globals_in(code: CodeType) -> list[str]:
    """The global variables that a function reads."""
    names = [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]
    inner = (part for part in code.co_consts if isinstance(part, CodeType))
    return names + [name for part in inner for name in _globals_in(part)]


def _bytes(values: Tensor) -> Tensor:
    flat = values.detach().reshape(-1)
    is_dense = flat.stride() == (1,)
    return (flat if is_dense else flat.clone(memory_format=torch.contiguous_format)).view(
        torch.uint8
    )


def checksums(weights: list[Tensor]) -> Tensor:
    """A number for each 16 KB of the weights, computed on their device.

    It is the sum of their 32-bit words, each times a fixed random odd number, modulo 2⁶⁴. A GPU
    thus sends the host a two-thousandth of a model, in one transfer.
    """
    factors = np.random.default_rng(0).integers(-(2**63), 2**63, 4096) | 1
    on_device = torch.from_numpy(factors).to(weights[0].device)
    pieces = (piece for weight in weights for piece in _bytes(weight).split(2**26))
    words = (F.pad(piece, (0, -len(piece) % 16384)).view(torch.int32) for piece in pieces)
    return torch.cat([(row.view(-1, 4096) * on_device).sum(1) for row in words])


class _Hasher(pickle.Pickler):
    """Hashes nested values with pickle's fast walk. Nothing is stored, and nothing is loaded.

    A function of the user's counts with the variables that it reads.
    """

    def __init__(self) -> None:
        self.hash = xxhash.xxh3_128()
        super().__init__(SimpleNamespace(write=self.hash.update), protocol=5)
        self.fast = True  # equal values hash alike, whether or not they are one object
        #: Each object met so far, with its number, so that it is walked once.
        self.seen: dict[int, tuple[int, Any]] = {}
        #: Whether some object holds the path of a file, whose content is not hashed.
        self.names_files = False

    def tensor(self, values: Tensor) -> str:
        """Hash a tensor's values, and return what else there is to it."""
        if type(values) in (Tensor, nn.Parameter) and values.layout == torch.strided:
            if values.is_cpu and values.is_contiguous() and values.nbytes:
                # In place: a view as NumPy is slower, and stops the tensor from being resized.
                self.hash.update((ctypes.c_char * values.nbytes).from_address(values.data_ptr()))
                return f"{values.dtype}{values.shape}"
        elif values.layout != torch.strided:
            values = values.detach().to_sparse().coalesce()
            return self.tensor(values.indices()) + self.tensor(values.values())
        self.hash.update(_bytes(values).cpu().numpy().data)
        return f"{values.dtype}{values.shape}"

    def reducer_override(self, value: Any) -> Any:
        if value is list:
            return NotImplemented
        if isinstance(value, Tensor):
            return list, (self.tensor(value),)
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            self.hash.update(value.tobytes())
            return list, (f"{value.dtype}{value.shape}",)
        if id(value) in self.seen:
            return list, (self.seen[id(value)][0],)
        self.seen[id(value)] = len(self.seen), value
        parts = self._parts(value)
        return NotImplemented if parts is None else (list, (parts,))

    def _parts(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, type | FunctionType) and _is_installed(value):
            return value.__module__, value.__qualname__
        if isinstance(value, type):
            members = {k: v for k, v in vars(value).items() if k[0] != "_" or callable(v)}
            return value.__qualname__, value.__bases__, members
        if isinstance(value, FunctionType):
            code = value.__code__
            read = [value.__globals__.get(name) for name in _globals_in(code)]
            read += [cell.cell_contents for cell in value.__closure__ or ()]
            self._look_for_paths([*read, *code.co_consts])
            return code, value.__defaults__, read
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names
        if isinstance(value, property | staticmethod | classmethod):
            return [getattr(value, "fget", None) or getattr(value, "__func__", None)]
        if isinstance(value, nn.Module):
            return weights_hash(value)
        home = type(value).__module__
        if home.startswith(("transformers.", "peft.")) and type(value).__name__.endswith("Config"):
            return _settings(value)
        if hasattr(type(value), "convert_tokens_to_ids"):  # each call changes a tokenizer's insides
            sides = value.padding_side, value.truncation_side
            return value.name_or_path, len(value), value.model_max_length, sides
        if home == "transformers.tokenization_utils_base" and hasattr(value, "data"):
            return value.data
        if _is_arrow(value):
            tables = [_table_hash(table) for table in (value.data, value._indices)]
            return tables, value.format
        if isinstance(value, torch_data.DataLoader):
            return value.dataset, value.batch_size, value.collate_fn
        self._look_for_paths([value, *getattr(value, "__dict__", {}).values()])
        return None

    def _look_for_paths(self, values: list[Any]) -> None:
        for value in values:
            while isinstance(value, list | tuple) and value:
                value = value[0]
            if isinstance(value, os.PathLike) or (isinstance(value, str) and _exists(value)):
                self.names_files = True


def _is_arrow(data: Any) -> bool:
    return hasattr(type(data), "with_transform") and not isinstance(data, dict)


def _table_hash(table: Any) -> str | None:
    """An Arrow table cannot change, so it is read once."""
    if table is not None and id(table) not in _table_hashes:
        import pyarrow as pa

        digest = xxhash.xxh3_128()
        sink = SimpleNamespace(write=digest.update, closed=False)
        with pa.ipc.new_stream(pa.PythonFile(sink, "w"), table.schema) as writer:
            writer.write_table(table.table)
        _table_hashes[id(table)] = digest.hexdigest()
        weakref.finalize(table, _table_hashes.pop, id(table), None)
    return _table_hashes.get(id(table))


def weights_hash(model: nn.Module) -> str:
    """A hash of the model's parameters and buffers, with their precision and device."""
    hasher = _Hasher()
    weights = {
        id(weight): weight
        for module in model.modules()
        for weight in (*module._parameters.values(), *module._buffers.values())
        if weight is not None
    }
    by_device: dict[torch.device, list[Tensor]] = {}
    for weight in weights.values():
        by_device.setdefault(weight.device, []).append(weight)
    for device, group in by_device.items():
        if device.type == "cpu":
            hasher.dump([hasher.tensor(weight) for weight in group])
        elif device.type != "meta":
            hasher.tensor(checksums(group))
            hasher.dump([str(device), *(f"{weight.dtype}{weight.shape}" for weight in group)])
    return hasher.hash.hexdigest()


def settings_hash(model: nn.Module) -> str:
    """A hash of all else that the modules hold: configuration, adapters in use, scaling, hooks."""
    hasher, modules = _Hasher(), list(model.modules())
    hasher.seen = {id(module): (number, module) for number, module in enumerate(modules)}
    described: list[Any] = []
    for module in modules:
        kind = type(module)
        is_own = not kind.__module__.startswith(_LIBRARIES)
        hooks = *module._forward_pre_hooks.values(), *module._forward_hooks.values()
        described += [kind if is_own else kind.__name__, *hooks, *_settings(module, is_own)]
    try:
        hasher.dump(described)
    except Exception:  # some attribute cannot be walked, such as a lock or an open file
        for value in described:
            with suppress(Exception):
                hasher.dump(value)
    return hasher.hash.hexdigest()


def fingerprint(model: nn.Module) -> str:
    """A hash that changes with any of a model's weights or settings."""
    return xxhash.xxh3_128_hexdigest((weights_hash(model) + settings_hash(model)).encode())


def identity(model: Any) -> str | None:
    """A key for results on disk, or `None` if the model runs code of its own.

    It covers the weights and settings, of a PEFT model's base and adapters alike, and which
    weights are trainable.
    """
    if not all(map(is_unmodified, model.modules())):
        return None
    trained = [weight.requires_grad for weight in model.parameters()]
    return xxhash.xxh3_128_hexdigest(f"{fingerprint(model)}{trained}".encode())


def _by_column(rows: list[Any]) -> list[Any]:
    """Examples with their small tensors stacked, which is far quicker to hash than one by one."""
    is_dict = type(rows[0]) is dict
    with suppress(TypeError, ValueError, RuntimeError, AttributeError):  # the examples differ
        first = rows[0].values() if is_dict else rows[0]
        stacks = [isinstance(value, Tensor) and value.numel() <= 4096 for value in first]
        if any(stacks) and {*map(type, rows)} <= {tuple, list, dict}:
            columns = zip(*(map(dict.values, rows) if is_dict else rows), strict=True)
            pairs = zip(columns, stacks, strict=True)
            keys = sorted({*map(tuple, rows)}) if is_dict else None
            return [keys, *(torch.stack(column) if stack else column for column, stack in pairs)]
    return rows


def content_hash(data: Any) -> str:
    """A hash of a training set's examples, in order: a key for results on disk.

    It reads each example of a dataset that runs code of its own. A loader counts as its dataset.
    """
    if isinstance(data, torch_data.DataLoader):
        data = data.dataset
    hasher = _Hasher()
    if type(data) in (list, tuple, dict, torch_data.TensorDataset) or (
        _is_arrow(data) and data.format["type"] != "custom"
    ):
        hasher.dump(data)
        return hasher.hash.hexdigest()
    is_indexed = hasattr(data, "__len__") and not isinstance(data, torch_data.IterableDataset)
    for row in map(data.__getitem__, range(len(data))) if is_indexed else data:
        hasher.dump(row)
        hasher.seen.clear()
    return hasher.hash.hexdigest()


def state_hash(data: Any) -> str:
    """A quick hash that changes whenever a training set in this process does.

    It hashes what the dataset holds and the variables that its code reads, and so reads no
    example, unless they may come from files.
    """
    hasher = _Hasher()
    try:
        if type(data) is list:
            for start in range(0, len(data), 1024):
                hasher.dump(_by_column(data[start : start + 1024]))
        else:
            hasher.dump(data)
    except Exception:  # it holds something that cannot be walked, such as an open file
        return content_hash(data)
    return hasher.hash.hexdigest() + (content_hash(data) if hasher.names_files else "")
