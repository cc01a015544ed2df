"""A small real model for each task, with examples, built with no download."""

import numpy as np
import torch
import transformers
from peft import LoraConfig, get_peft_model
from small_models import WORDS, word_tokenizer

from iaeval_captum.models.tasks import task_of

_SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
_BERT = _SIZES | {"intermediate_size": 24, "max_position_embeddings": 32, "initializer_range": 0.2}
_ENDS = {"bos_token_id": 2, "eos_token_id": 3}
_T5 = {"d_model": 16, "d_kv": 8, "d_ff": 24, "num_layers": 1, "num_heads": 2}
_BART = {"d_model": 16, "max_position_embeddings": 32, "init_std": 0.2} | {
    f"{side}_{name}": size
    for side in ("encoder", "decoder")
    for name, size in {"layers": 1, "attention_heads": 2, "ffn_dim": 24}.items()
}
_CLASSES, _LABELS = "SequenceClassification", {"problem_type": "multi_label_classification"}
_MODERN = _BERT | _ENDS | {"cls_token_id": 2, "sep_token_id": 3}
_RELATIVE = {"relative_attention": True, "pos_att_type": ["c2p", "p2c"], "pooler_hidden_size": 16}
MODELS = {
    "bert": ("bert", _CLASSES, _BERT | {"num_labels": 3}),
    "modernbert": ("modernbert", _CLASSES, _MODERN | {"num_labels": 3}),
    "deberta": ("deberta-v2", _CLASSES, _BERT | _RELATIVE | {"num_labels": 3}),
    "multi-label": ("bert", _CLASSES, _BERT | _LABELS | {"num_labels": 3}),
    "regression": ("roberta", _CLASSES, _BERT | {"num_labels": 1}),
    "tagger": ("bert", "TokenClassification", _BERT | {"num_labels": 3}),
    "gpt2": ("gpt2", "CausalLM", _SIZES | _ENDS | {"n_positions": 32, "initializer_range": 0.2}),
    "llama": ("llama", "CausalLM", _BERT | _ENDS),
    "lora": ("llama", "CausalLM", _BERT | _ENDS),
    "t5": ("t5", "Seq2SeqLM", _T5 | {"decoder_start_token_id": 0, "eos_token_id": 3}),
    "bart": ("bart", "Seq2SeqLM", _BART | _ENDS),
}


def small_model(name, seed=0):
    family, head, sizes = MODELS[name]
    config = transformers.AutoConfig.for_model(
        family, vocab_size=5 + len(WORDS), pad_token_id=0, **sizes
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = getattr(transformers, f"AutoModelFor{head}").from_config(config)
        if name == "lora":
            lora = LoraConfig(r=2, target_modules="all-linear", init_lora_weights=False)
            model = get_peft_model(model, lora)
    return model.eval()


def random_records(task, count, seed=0):
    rng = np.random.default_rng(seed)

    def words():
        return rng.choice(WORDS, rng.integers(2, 8)).tolist()

    def record():
        first, second = words(), " ".join(words())
        text = " ".join(first)
        return {
            "class": {"text": text, "label": int(rng.integers(3))},
            "labels": {"text": text, "label": rng.integers(2, size=3).tolist()},
            "number": {"text": text, "label": float(rng.normal())},
            "tags": {"tokens": first, "tags": rng.integers(3, size=len(first)).tolist()},
        }.get(task.data, {"prompt": text + " ", "completion": second})

    return [record() for _ in range(count)]


def random_examples(model, count, seed=0):
    task = task_of(model)
    tokenizer = word_tokenizer(model_input_names=["input_ids", "attention_mask"])
    return task.encode_all(tokenizer, random_records(task, count, seed), 30)


def as_batch(example):
    """One example as the stock model takes it."""
    return {key: torch.tensor([value]) for key, value in example.items()}


def flat_gradient(value, model):
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    parts = torch.autograd.grad(value, weights, materialize_grads=True)
    return torch.cat([part.flatten() for part in parts])
