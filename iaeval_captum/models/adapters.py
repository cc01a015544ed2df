"""PEFT adapter folders: what they hold, and putting them on a base model."""

import re
from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import transformers
from torch import Tensor
from transformers.utils import find_adapter_config_file

from iaeval_captum.errors import InputError

_PREFIX = "base_model.model."
_HEADS = {
    "SEQ_CLS": "AutoModelForSequenceClassification",
    "TOKEN_CLS": "AutoModelForTokenClassification",
    "CAUSAL_LM": "AutoModelForCausalLM",
    "SEQ_2_SEQ_LM": "AutoModelForSeq2SeqLM",
    "QUESTION_ANS": "AutoModelForQuestionAnswering",
    "FEATURE_EXTRACTION": "AutoModel",
}
_LAST_LAYER = re.compile(
    r"(^|\.)(classifier|score|(classifier|classification_head)\.out_proj)(\.base_layer)?\.weight$"
)
# Settings that change what an adapter computes from the same weights.
_SCALING = ("peft_type", "lora_alpha", "alpha_pattern", "use_rslora", "use_dora")


def is_adapter(source: str | PathLike[str]) -> bool:
    """Whether a folder or a Hub name holds a PEFT adapter."""
    return find_adapter_config_file(fspath(source)) is not None


class Adapter:
    """A saved adapter: its PEFT configuration, the name of its base, and its weights."""

    def __init__(self, source: str | PathLike[str]) -> None:
        from peft import PeftConfig, load_peft_weights

        self.source = fspath(source)
        self.config: Any = PeftConfig.from_pretrained(self.source)
        self.weights: dict[str, Tensor] = load_peft_weights(self.source, device="cpu")
        holds_base = any(Path(source).glob("model*.safetensors"))
        self.base: str | None = self.source if holds_base else self.config.base_model_name_or_path

    @property
    def model_class(self) -> str | None:
        """The name in transformers of the class that the adapter was trained on, if it says."""
        return _HEADS.get(self.config.task_type) or (self.config.auto_mapping or {}).get(
            "base_model_class"
        )

    @property
    def problem_type(self) -> str | None:
        """The kind of loss, which only an adapter trained by `Retrainer` records."""
        task = (self.config.auto_mapping or {}).get("iaeval_training", {}).get("task")
        return {"multi-label": "multi_label_classification", "regression": "regression"}.get(task)

    @property
    def outputs(self) -> int | None:
        """The number of labels of the saved head, if there is one."""
        return next((len(w) for key, w in self.weights.items() if _LAST_LAYER.search(key)), None)

    def supplies(self, name: str) -> Tensor | None:
        """The adapter's own copy of a weight of the base model, if it has one."""
        layer, _, kind = name.rpartition(".")
        keys = _PREFIX + name, f"{_PREFIX}{layer}.base_layer.{kind}", f"base_model.{name}"
        return next((self.weights[key] for key in keys if key in self.weights), None)

    def put_on(self, base: transformers.PreTrainedModel) -> Any:
        """A PEFT model in evaluation mode, with the adapter's weights trainable."""
        from peft import PeftModel

        table = base.get_input_embeddings()
        name = next(name for name, module in base.named_modules() if module is table)
        words = self.supplies(f"{name}.weight")
        if words is not None and len(words) != len(table.weight):  # tokens were added
            base.resize_token_embeddings(len(words), mean_resizing=False)
        is_trainable = not self.config.is_prompt_learning
        model = PeftModel.from_pretrained(
            base, self.source, is_trainable=is_trainable, torch_device="cpu"
        )
        self._check_whole(model, "default", self.weights)
        return model.eval()

    def load_into(self, model: Any) -> None:
        """Replace the weights of the adapter that is active in `model`."""
        from peft import PeftModel, set_peft_model_state_dict

        is_wrapped = isinstance(model, PeftModel)
        active = model.active_adapters if is_wrapped else model.active_adapters()
        if len(active) != 1 or any(getattr(part, "merged", 0) is True for part in model.modules()):
            raise InputError(
                f"To take the adapter {self.source}, the model needs one active adapter that is "
                "not merged. Call set_adapter() or unmerge_adapter() first."
            )
        for key in _SCALING:
            saved, own = (
                getattr(c, key, None) for c in (self.config, model.peft_config[active[0]])
            )
            if saved != own:
                raise InputError(f"The adapter {self.source} has {key}={saved}, the model {own}.")
        weights = {k if is_wrapped else k.removeprefix(_PREFIX): w for k, w in self.weights.items()}
        self._check_whole(model, active[0], weights)
        loaded: Any = set_peft_model_state_dict(model, weights, active[0])
        if extra := loaded.unexpected_keys:
            raise InputError(f"The model has no place for {extra[0]} of the adapter {self.source}.")

    def _check_whole(self, model: Any, name: str, weights: Mapping[str, Tensor]) -> None:
        from peft import get_peft_model_state_dict

        needed = get_peft_model_state_dict(model, adapter_name=name, save_embedding_layers=False)
        if missing := sorted(needed.keys() - weights.keys()):
            raise InputError(f"The adapter {self.source} has no {missing[0]}.")
