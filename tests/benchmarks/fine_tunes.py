"""Fine-tunes, beside `from_pretrained` and `Trainer` for each subset."""

from dataclasses import dataclass, replace

import numpy as np
import peft
import torch
from harness import DISTILROBERTA, GPT2, MINILM, ROBERTA, SHAPES, TINY
from transformers import (
    AutoConfig,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    PrinterCallback,
    Trainer,
    TrainingArguments,
)

from iaeval_captum import Retrainer

MODERNBERT = "answerdotai/ModernBERT-base"
DEBERTA = "microsoft/deberta-v3-small"
ELECTRA = "google/electra-small-discriminator"
SHAPES |= {
    MODERNBERT: {"model_type": "modernbert"},
    DEBERTA: {"model_type": "deberta-v2", "vocab_size": 128100, "num_hidden_layers": 6}
    | {"hidden_size": 768, "intermediate_size": 3072, "num_attention_heads": 12}
    | {"relative_attention": True, "position_buckets": 256, "pos_att_type": ["p2c", "c2p"]}
    | {"share_att_key": True, "norm_rel_ebd": "layer_norm", "position_biased_input": False},
    ELECTRA: {"model_type": "electra"},
}


@dataclass(frozen=True)
class Row:
    """`theirs` and `ours` are how many fine-tunes each side is timed on."""

    name: str
    size: int
    theirs: int
    ours: int
    epochs: int = 5
    batch_size: int = 16
    lora: int | None = None
    precision: str = "float32"


ON_CPU = [
    Row(TINY, 1000, 1, 16, epochs=3, batch_size=32),
    Row(MINILM, 1000, 1, 2, epochs=1, batch_size=32),
    Row(TINY, 10, 10, 400),
    Row(MINILM, 10, 4, 24),
    Row(DISTILROBERTA, 10, 2, 6),
    Row(MODERNBERT, 10, 2, 4),
    Row(DEBERTA, 10, 2, 4),
    Row(ELECTRA, 10, 4, 12),
    Row(GPT2, 10, 2, 4),
    Row(MINILM, 10, 4, 24, lora=8),
]
ON_GPU = [
    Row(ROBERTA, 10, 8, 512),
    Row(ROBERTA, 10, 8, 512, precision="bf16"),
    Row(ROBERTA, 10, 8, 512, lora=8),
    Row(TINY, 1000, 2, 256, epochs=3, batch_size=32),
]


def load(folder, row):
    model = AutoModelForSequenceClassification.from_pretrained(folder, dtype=torch.float32)
    if row.lora is None:
        return model
    torch.manual_seed(0)
    return peft.get_peft_model(model, peft.LoraConfig(r=row.lora, task_type="SEQ_CLS"))


def with_trainer(bench, row, folder, tokenizer, examples, test):
    """At its quickest: dynamic padding, fused AdamW, and no clipping, logging or saving."""
    model = load(folder, row)
    arguments = TrainingArguments(
        bench.scratch / "trainer",
        num_train_epochs=row.epochs,
        per_device_train_batch_size=row.batch_size,
        lr_scheduler_type="constant",
        optim="adamw_torch_fused",
        max_grad_norm=0,
        save_strategy="no",
        logging_strategy="no",
        report_to="none",
        disable_tqdm=True,
        use_cpu=not bench.on_gpu,
        dataloader_pin_memory=False,
        bf16=row.precision == "bf16",
    )
    rows = [{**tokenizer(text), "label": label} for text, label in examples]
    trainer = Trainer(model, arguments, train_dataset=rows, processing_class=tokenizer)
    trainer.remove_callback(PrinterCallback)
    trainer.train()
    with torch.no_grad():
        inputs = tokenizer(test, return_tensors="pt").to(model.device)
        return model.eval()(**inputs).logits.softmax(-1)[0].cpu().numpy()


def useful_operations(row, config, tokens, examples):
    """Those in the encoder's linear layers, forward and back, that the result needs."""
    width = config.hidden_size
    inner = getattr(config, "intermediate_size", 4 * width)
    layer = 4 * width**2 + (3 if config.model_type == "modernbert" else 2) * width * inner
    every_token = (config.num_hidden_layers - 1) * layer + 2 * width**2
    passes = 4 if row.lora else 6  # a frozen matrix needs no gradient
    return row.epochs * passes * (tokens * every_token + examples * (layer - width**2))


def saved(bench, name):
    """A model's folder, its tokenizer, and a folder of the same weights with no dropout."""
    folder = bench.folder(name)
    config, tokenizer = AutoConfig.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    if tokenizer.pad_token is None:
        tokenizer.pad_token, config.pad_token_id = tokenizer.eos_token, tokenizer.eos_token_id
        config.save_pretrained(folder)
    still = folder.with_name(folder.name + "_still")
    if not still.exists():
        config.update({key: 0.0 for key in config.to_dict() if "drop" in key})
        config.save_pretrained(still)
        (still / "model.safetensors").symlink_to(folder / "model.safetensors")
    return folder, tokenizer, still


def compare(bench, row):
    """Our time includes loading the model and starting any workers."""
    (texts, labels), test = bench.reviews(), bench.reviews("test")[0][0]
    rng = np.random.default_rng(row.size)
    subsets = [rng.choice(len(texts), row.size, replace=False) for _ in range(row.ours)]
    folder, tokenizer, still = saved(bench, row.name)

    def theirs(row, folder, some):
        examples = ([(texts[i], labels[i]) for i in rows] for rows in some)
        return [with_trainer(bench, row, folder, tokenizer, own, test) for own in examples]

    def ours(row, folder, some):
        options = {"weight_decay": 0, "device": bench.device, "tokenizer": tokenizer}
        options |= {key: getattr(row, key) for key in ("epochs", "batch_size", "lora", "precision")}
        return Retrainer(folder, texts, labels, **options).predict(some, [test])[:, 0]

    # With no dropout and one batch an epoch, the two do the same sums. This also warms both up.
    check = replace(row, epochs=2), still, [subsets[0][:4]]
    difference = np.abs(theirs(*check) - ours(*check)).max()
    their_time = bench.timed(lambda: theirs(row, folder, subsets[: row.theirs]))[0]
    our_time = bench.timed(lambda: ours(row, folder, subsets))[0]
    used = np.concatenate(subsets)
    distinct, counts = np.unique(used, return_counts=True)
    tokens = counts @ list(map(len, tokenizer([texts[i] for i in distinct])["input_ids"]))
    work = useful_operations(row, AutoConfig.from_pretrained(folder), int(tokens), len(used))
    bench.report(
        f"A {'LoRA ' * bool(row.lora)}fine-tune on {row.size:,} examples, "
        f"{row.name.split('/')[1]}, {row.precision}",
        their_time / row.theirs,
        our_time / row.ours,
        difference,
        1e-4 if row.precision == "float32" else 3e-2,
        f"{row.theirs} and {row.ours} subsets; "
        f"{work / our_time / bench.peak:.0%} of the matrix-product rate",
    )


def run(bench):
    for row in ON_GPU if bench.on_gpu else ON_CPU:
        compare(bench, row)
