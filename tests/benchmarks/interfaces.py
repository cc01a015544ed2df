"""One job through Python, `evaluate` and the command line, small and large, with no cache.

Each time includes loading the model. The command's also includes starting Python.
"""

import subprocess
import sys
from functools import partial

import numpy as np
import torch
from datasets import Dataset
from harness import GPT2, SENTIMENT, TINY
from shapley import count_variants, sentences
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import iaeval_captum


def command(*words):
    program = [sys.executable, "-c", "from iaeval_captum.cli import app; app()"]
    subprocess.run([*program, *map(str, words), "--no-cache"], check=True, capture_output=True)


def show(bench, job, **ways):
    times = ", ".join(f"{name} {bench.timed(work)[0]:.1f} s" for name, work in ways.items())
    print(f"{job}: {times}", flush=True)


def written(bench, name, lines):
    (bench.scratch / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return bench.scratch / name


def edits(bench, chosen):
    metric = f"ppl:model={bench.folder(GPT2, 'AutoModelForCausalLM')},device={bench.device}"
    sources, corrections = [s.source for s in chosen], [s.correction for s in chosen]
    files = "--source", written(bench, "source", sources)
    files += "--hypothesis", written(bench, "system", corrections)
    module = iaeval_captum.load("edit_shapley")
    show(
        bench,
        f"Edit attribution, {count_variants(chosen):,} variants",
        Python=partial(iaeval_captum.attribute_edits, sources, corrections, metric),
        evaluate=partial(module.compute, sources=sources, predictions=corrections, metric=metric),
        command=partial(
            command, "gec", *files, "--metric", metric, "--out", bench.scratch / f"{len(chosen)}"
        ),
    )


def evidence(bench, size):
    folder, (texts, labels) = bench.folder(SENTIMENT), (part[:size] for part in bench.reviews())
    rows = [f"{text}\t{label}" for text, label in zip(texts, labels, strict=True)]
    train, test = written(bench, "train.tsv", ["text\tlabel", *rows]), "A dull film."

    def in_python():
        model = AutoModelForSequenceClassification.from_pretrained(folder).to(bench.device)
        tokenizer = AutoTokenizer.from_pretrained(folder)
        table = Dataset.from_dict({**tokenizer(texts), "label": labels})
        query = Dataset.from_dict({**tokenizer([test]), "label": [0]})
        iaeval_captum.FeatureSimilarity(model, table).influence(query, k=5)

    options = "--model", folder, "--train", train, "--device", bench.device, "--method", "fs"
    job = f"Evidence among {size:,} rows"
    show(bench, job, Python=in_python, command=partial(command, "explain", test, *options))


def sufficiency(bench, count):
    folder, (texts, labels) = bench.folder(TINY), (part[:2048] for part in bench.reviews())
    tests = bench.reviews("test")[0][:count]
    scores = np.random.default_rng(0).random((count, len(texts)))
    subsets = torch.from_numpy(scores).topk(100).indices.numpy()
    device, module = str(bench.device), iaeval_captum.load("sufficiency")
    show(
        bench,
        f"Sufficiency, {count} fine-tunes on 100 examples",
        Python=lambda: iaeval_captum.Retrainer(folder, texts, labels, device=device).predict(
            subsets, tests[:1]
        ),
        evaluate=lambda: module.compute(
            scores=scores,
            texts=tests,
            references=np.full((count, 2), 0.5),
            train_texts=texts,
            train_labels=labels,
            base=str(folder),
            sufficiency_k=100,
            device=device,
            cache=False,
        ),
    )


def run(bench):
    chosen = sentences(bench, 700)
    for some in (chosen[:1], chosen):
        edits(bench, some)
    for size in (64, 2048):
        evidence(bench, size)
    for count in (2, 50):
        sufficiency(bench, count)
