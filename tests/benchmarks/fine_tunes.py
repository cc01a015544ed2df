"""Fine-tunes, beside `from_pretrained` and `Trainer` for each subset."""

import copy
from dataclasses import dataclass, replace

import numpy as np
import peft
import torch
import transformers
from harness import DISTILROBERTA, GPT2, MINILM, ROBERTA, SHAPES, TINY
from transformers import (
    AutoConfig,
    AutoTokenizer,
    DataCollatorForSeq2Seq,
    PrinterCallback,
    Trainer,
    TrainingArguments,
)

from iaeval_captum import Retrainer
from iaeval_captum.models.tasks import IGNORED, task_of

MODERNBERT = "answerdotai/ModernBERT-base"
DEBERTA = "microsoft/deberta-v3-small"
ELECTRA = "google/electra-small-discriminator"
PYTHIA = "EleutherAI/pythia-14m"
SHAPES |= {
    MODERNBERT: {"model_type": "modernbert"},
    DEBERTA: {"model_type": "deberta-v2", "vocab_size": 128100, "num_hidden_layers": 6}
    | {"hidden_size": 768, "intermediate_size": 3072, "num_attention_heads": 12}
    | {"relative_attention": True, "position_buckets": 256, "pos_att_type": ["p2c", "c2p"]}
    | {"share_att_key": True, "norm_rel_ebd": "layer_norm", "position_biased_input": False},
    ELECTRA: {"model_type": "electra"},
    PYTHIA: {"model_type": "gpt_neox", "vocab_size": 50304, "num_hidden_layers": 6}
    | {"hidden_size": 128, "intermediate_size": 512, "num_attention_heads": 4},
}


@dataclass(frozen=True)
class Row:
    """`theirs` and `ours` are how many fine-tunes each side is timed on.

    A `random` model has the real one's shape and is never downloaded.
    """

    name: str
    size: int
    theirs: int
    ours: int
    epochs: int = 5
    batch_size: int = 16
    lora: int | None = None
    precision: str = "float32"
    task: str = "classification"
    random: bool = False

    @property
    def loader(self):
        return "AutoModel" + task_of(None, self.task).architecture


ON_CPU = [
    Row(TINY, 1000, 2, 40, epochs=3, batch_size=32),
    Row(MINILM, 1000, 1, 2, epochs=1, batch_size=32),
    Row(TINY, 10, 10, 400),
    Row(MINILM, 10, 4, 24),
    Row(DISTILROBERTA, 10, 2, 6),
    Row(MODERNBERT, 10, 1, 3),
    Row(DEBERTA, 10, 1, 4, random=True),
    Row(ELECTRA, 10, 4, 16, random=True),
    Row(GPT2, 10, 1, 4),
    Row(MINILM, 10, 4, 32, lora=8),
    Row(PYTHIA, 250, 1, 2, epochs=1, task="causal-lm"),
]
ON_GPU = [
    Row(ROBERTA, 10, 6, 512),
    Row(ROBERTA, 10, 4, 256, precision="bf16"),
    Row(ROBERTA, 10, 4, 256, lora=8),
    Row(TINY, 1000, 2, 128, epochs=3, batch_size=32),
    Row(PYTHIA, 250, 2, 4, epochs=2, task="causal-lm"),
]


def records_for(bench, row):
    """Reviews to classify, or sentences to correct. The last is the test example."""
    if row.task == "classification":
        return [{"text": text, "label": n} for text, n in zip(*bench.reviews(), strict=True)]
    pairs = list(zip(*bench.corrections(), strict=True))
    pairs *= 1 + row.size // len(pairs)
    return [{"prompt": source, "completion": f" {corrected}"} for source, corrected in pairs]


def with_trainer(bench, row, folder, tokenizer, records, test):
    """At its quickest: dynamic padding, fused AdamW, and no clipping, logging or saving."""
    task = task_of(None, row.task)
    model = getattr(transformers, row.loader).from_pretrained(folder, dtype=torch.float32)
    if row.lora:
        torch.manual_seed(0)
        model = peft.get_peft_model(model, peft.LoraConfig(r=row.lora, task_type="SEQ_CLS"))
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
    *examples, test = task.encode_all(tokenizer, [*records, test], 128)
    collator = DataCollatorForSeq2Seq(tokenizer) if row.task == "causal-lm" else None
    trainer = Trainer(model, arguments, collator, examples, processing_class=tokenizer)
    trainer.remove_callback(PrinterCallback)
    trainer.train()
    batch = {key: value.to(model.device) for key, value in task.collate([test], None).items()}
    with torch.no_grad():
        return task.outputs(task.logits(model.eval(), batch), batch["labels"]).item()


def useful_operations(row, config, examples):
    """Those in the linear layers, forward and back, that the result needs."""
    width, tokens = config.hidden_size, sum(len(example["input_ids"]) for example in examples)
    inner = getattr(config, "intermediate_size", 4 * width)
    layer = 4 * width**2 + (3 if config.model_type == "modernbert" else 2) * width * inner
    work = tokens * config.num_hidden_layers * layer
    if row.task == "causal-lm":
        labelled = sum(np.not_equal(example["labels"], IGNORED).sum() for example in examples)
        work += int(labelled) * width * config.vocab_size
    elif getattr(config, "classifier_pooling", None) != "mean":
        # The head reads one token, so the last layer needs only the others' keys and values.
        work -= (tokens - len(examples)) * (layer - 2 * width**2)
    return row.epochs * (4 if row.lora else 6) * work  # a frozen matrix needs no gradient


def saved(bench, row):
    """A model's folder, its tokenizer, and a folder of the same weights with no dropout."""
    if row.random:
        bench = copy.copy(bench)
        bench.random = True
    folder = bench.folder(row.name, row.loader)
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
    *records, test = records_for(bench, row)
    rng = np.random.default_rng(row.size)
    subsets = [rng.choice(len(records), row.size, replace=False) for _ in range(row.ours)]
    folder, tokenizer, still = saved(bench, row)

    def theirs(row, folder, some):
        chosen = ([records[i] for i in rows] for rows in some)
        return np.array([with_trainer(bench, row, folder, tokenizer, own, test) for own in chosen])

    def ours(row, folder, some):
        options = {"weight_decay": 0, "device": bench.device, "tokenizer": tokenizer}
        options |= {key: getattr(row, key) for key in ("epochs", "batch_size", "lora", "precision")}
        return Retrainer(folder, records, task=row.task, **options).outputs(some, [test])[:, 0]

    # With no dropout and one batch an epoch, the two do the same sums. This also warms both up.
    check = replace(row, epochs=2), still, [subsets[0][:4]]
    (expected,), (found,) = theirs(*check), ours(*check)
    their_time = bench.timed(lambda: theirs(row, folder, subsets[: row.theirs]))[0]
    our_time = bench.timed(lambda: ours(row, folder, subsets))[0]
    used = [records[i] for i in np.concatenate(subsets)]
    examples = task_of(None, row.task).encode_all(tokenizer, used, 128)
    work = useful_operations(row, AutoConfig.from_pretrained(folder), examples)
    # Reordering a batch moves pythia-14m's result by 1% even in a plain float32 loop.
    tolerance = 0.1 if row.precision == "bf16" else 0.05 if row.name == PYTHIA else 1e-4
    bench.report(
        f"A {'LoRA ' * bool(row.lora)}fine-tune on {row.size:,} examples, "
        f"{row.name.split('/')[1]}{' (random weights)' * row.random}, {row.precision}",
        their_time / row.theirs,
        our_time / row.ours,
        abs(found - expected) / max(1, abs(expected)),
        tolerance,
        f"{row.theirs} and {row.ours} subsets; "
        f"{work / our_time / bench.peak:.0%} of the matrix-product rate",
    )


def run(bench):
    for row in ON_GPU if bench.on_gpu else ON_CPU:
        compare(bench, row)
