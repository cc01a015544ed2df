"""LoRA adapters: putting new ones on a base, and taking them apart for the packed pass."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any, cast

from torch import Tensor, nn

from iaeval_captum.errors import InputError, check_count, trying
from iaeval_captum.models.loading import name_of, seeded
from iaeval_captum.models.tasks import Task

_TASK_TYPES = {
    "ForSequenceClassification": "SEQ_CLS",
    "ForTokenClassification": "TOKEN_CLS",
    "ForCausalLM": "CAUSAL_LM",
    "ForSeq2SeqLM": "SEQ_2_SEQ_LM",
}


def lora_config(lora: Any) -> Any:
    """A private `peft.LoraConfig`, from `True`, a rank, such a configuration, or its fields."""
    from peft import LoraConfig

    if isinstance(lora, LoraConfig):
        return copy.deepcopy(lora)
    if isinstance(lora, Mapping):
        with trying("read the LoRA settings"):
            return LoraConfig.from_peft_type(**{"peft_type": "LORA", **lora})
    if lora is True:
        return LoraConfig()
    check_count("lora, unless it is True or a peft.LoraConfig,", lora)
    return LoraConfig(r=int(lora))


def add_lora(model: Any, config: Any, task: Task, seed: int, whole: Iterable[str]) -> Any:
    """`model` inside a PEFT model that trains new adapters, and the modules named in `whole`."""
    from peft import get_peft_model
    from peft.utils import TRANSFORMERS_MODELS_TO_LORA_TARGET_MODULES_MAPPING as usual_targets
    from transformers.pytorch_utils import Conv1D

    if hasattr(model, "peft_config"):
        raise InputError(f"{name_of(model)} already has an adapter, which trains with no lora=.")
    config.task_type = _TASK_TYPES.get(task.architecture)
    config.inference_mode = False
    config.modules_to_save = sorted({*(config.modules_to_save or ()), *whole}) or None
    config.fan_in_fan_out = any(isinstance(part, Conv1D) for part in model.modules())
    if config.target_modules is None and model.config.model_type not in usual_targets:
        config.target_modules = "all-linear"
    with seeded(seed), trying(f"add LoRA adapters to {name_of(model)}"):
        return get_peft_model(model, config)


def sharing(model: Any, weights: Iterable[Tensor]) -> Any:
    """A copy of `model` that holds the very same `weights`, and its own copy of all else."""
    return copy.deepcopy(model, {id(weight): weight for weight in weights})


@dataclass(frozen=True)
class Adapter:
    """It adds `scale * up(down(dropout(x)))` to a linear layer's output."""

    down: nn.Linear
    up: nn.Linear
    scale: float
    dropout: float


def take_apart(model: Any) -> tuple[Any, dict[nn.Module, Adapter]]:
    """The stock model inside one from `add_lora`, on the same weights, and its layers' adapters.

    Variants such as DoRA stay where they are, so that the model does not pass for a stock one.
    """
    from peft.tuners import lora
    from peft.utils import ModulesToSaveWrapper

    bare = sharing(model.get_base_model(), chain(model.parameters(), model.buffers()))
    adapters = {}
    for name, part in list(bare.named_modules()):
        if type(part) is ModulesToSaveWrapper:
            bare.set_submodule(name, part.modules_to_save["default"])
        elif type(part) is lora.Linear and not part.lora_variant:
            down, up = (cast(nn.Linear, own["default"]) for own in (part.lora_A, part.lora_B))
            rate = getattr(part.lora_dropout["default"], "p", 0.0)
            adapters[part.base_layer] = Adapter(down, up, part.scaling["default"], rate)
            bare.set_submodule(name, part.base_layer)
    return bare, adapters
