"""For each task: a small model that a plain loop trained, its folder, and its training file."""

import json
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from peft import LoraConfig, get_peft_model
from small_models import WORDS, word_tokenizer
from transformers import AutoConfig

from iaeval_captum.models.tasks import task_of

BERT = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "initializer_range": 0.1,
}
GPT2 = {"n_embd": 32, "n_layer": 1, "n_head": 2, "bos_token_id": 2, "eos_token_id": 3}
T5 = {"d_model": 32, "d_ff": 64, "d_kv": 16, "num_layers": 1, "num_heads": 2, "eos_token_id": 3}
TAGS = ["O", "B-VIEW", "B-THING"]
#: The words of the record at `PLANTED`, which no other has.
RARE, PLANTED = ["fine", "very", "dull", "book"], 17
TEMPLATE = (
    "{% for m in messages %}{{ '[MASK] ' if m.role == 'assistant' else '[CLS] ' }}{{ m.content }}"
    " [SEP] {% endfor %}{{ '[MASK] ' if add_generation_prompt }}"
)


def is_good(words):
    return int("good" in words or "fine" in words)


def answer(words):
    return " ".join(words[::-1][:2])


def chat(words):
    turns = {"user": " ".join(words), "assistant": answer(words)}
    return {"messages": [{"role": role, "content": text} for role, text in turns.items()]}


def completed(words):
    return {"prompt": " ".join(words), "completion": f" {answer(words)}"}


def labelled(label):
    return lambda words: {"text": " ".join(words), "label": label(words)}


def tagged(words):
    return {
        "tokens": words,
        "tags": [1 + WORDS.index(w) // 2 if w in WORDS[:4] else 0 for w in words],
    }


#: By name: the task, the model's family and configuration, and how some words become a record.
KINDS = {
    "class": ("classification", "bert", BERT, labelled(is_good)),
    "labels": (
        "multi-label",
        "bert",
        BERT
        | {"id2label": dict(enumerate(WORDS[:3])), "problem_type": "multi_label_classification"},
        labelled(lambda words: [is_good(words), int("bad" in words), int("film" in words)]),
    ),
    "number": (
        "regression",
        "bert",
        BERT | {"num_labels": 1},
        labelled(lambda words: 1.5 * is_good(words) - 0.5 * ("bad" in words) + 0.25),
    ),
    "relevance": (
        "reranking",
        "bert",
        BERT | {"num_labels": 1},
        labelled(lambda words: float(is_good(words))),
    ),
    "tags": ("token-classification", "bert", BERT | {"id2label": dict(enumerate(TAGS))}, tagged),
    "completion": ("causal-lm", "gpt2", GPT2, completed),
    "chat": ("causal-lm", "gpt2", GPT2, chat),
    "lora": ("causal-lm", "gpt2", GPT2 | {"initializer_range": 0.2}, completed),
    "seq2seq": ("seq2seq", "t5", T5 | {"decoder_start_token_id": 0}, completed),
}


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def trained_in(folder, kind):
    name, family, config, record_of = KINDS[kind]
    task, tokenizer = task_of(None, name), word_tokenizer()
    tokenizer.chat_template = TEMPLATE
    if family != "bert":
        tokenizer.model_input_names = ["input_ids", "attention_mask"]
    rng = np.random.default_rng(0)
    common = [word for word in WORDS if word not in RARE]
    records = [record_of(rng.choice(common, 4, replace=False).tolist()) for _ in range(40)]
    records[PLANTED] = record_of(RARE)
    config = AutoConfig.for_model(family, vocab_size=len(tokenizer), pad_token_id=0, **config)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        task.auto_class().from_config(config).save_pretrained(folder / "base")
        tokenizer.save_pretrained(folder / "base")
        model = task.auto_class().from_pretrained(folder / "base")
        if kind == "lora":
            model = get_peft_model(model, LoraConfig(task_type="CAUSAL_LM", fan_in_fan_out=True))
        batch = task.collate(task.encode_all(tokenizer, records, 32), 0)
        optimiser = torch.optim.AdamW(model.parameters(), 5e-3)
        for _ in range(60):
            task.losses(task.logits(model, batch), batch["labels"]).mean().backward()
            optimiser.step()
            optimiser.zero_grad()
    model.save_pretrained(folder / "model")
    tokenizer.save_pretrained(folder / "model")
    files = {"model": folder / "model", "train": write_jsonl(folder / "train.jsonl", records)}
    return SimpleNamespace(
        task=name,
        model=model.eval(),
        tokenizer=tokenizer,
        records=records,
        record_of=record_of,
        planted=PLANTED,
        base=folder / "base",
        options=files | {"show_progress": False},
        flags=[word for key, path in files.items() for word in (f"--{key}", str(path))],
    )


@pytest.fixture(scope="session")
def case(tmp_path_factory):
    """A function from a name in `KINDS` to its model and data."""
    return cache(lambda kind: trained_in(tmp_path_factory.mktemp(kind), kind))


@pytest.fixture(params=KINDS)
def each_case(case, request):
    return case(request.param)
