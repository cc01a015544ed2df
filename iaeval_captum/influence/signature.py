"""Which entries of a dict a model takes."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from torch import nn

LABEL_KEYS = ("labels", "label")


def unwrapped(model: nn.Module) -> nn.Module:
    return model.module if isinstance(model, nn.DataParallel) else model


def is_transformers_class(model: nn.Module) -> bool:
    """Whether the model's class comes from transformers, and not from a subclass or wrapper."""
    return type(model).__module__.startswith("transformers.models.")


def _is_text(value: Any) -> bool:
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return isinstance(value, str | None)


@dataclass(frozen=True)
class Signature:
    """The named parameters of a `forward`, and whether it may want other keywords too."""

    names: list[str]
    is_open: bool

    @classmethod
    def of(cls, model: nn.Module) -> "Signature":
        parameters = inspect.signature(model.forward).parameters.values()
        return cls(
            [p.name for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)],
            not is_transformers_class(model) and any(p.kind == p.VAR_KEYWORD for p in parameters),
        )

    def keywords(self, inputs: Mapping[str, Any]) -> list[str]:
        """The keys to pass by name. With none, the model takes the dict itself."""
        keys = [key for key in inputs if key not in LABEL_KEYS]
        named = [key for key in keys if key in self.names]
        if self.is_open and (named or not self.names):
            return [key for key in keys if key in named or not _is_text(inputs[key])]
        return named
