"""Exact Shapley values, beside scoring each sentence's variants in padded batches of 32."""

from math import comb

import numpy as np
import torch
from harness import BERT, GPT2
from torch.nn import functional as F
from transformers import (
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
)

from iaeval_captum import attribute_edits, plugins

MOST_EDITS = 8


def sentences(bench, variants):
    """About so many variants, from evenly spaced sentences that the default budget does exactly."""
    extracted = plugins.edit_extractor("levenshtein").extract(*bench.corrections())
    exact = [sentence for sentence in extracted if 0 < len(sentence.edits) <= MOST_EDITS]
    return exact[:: max(1, count_variants(exact) // variants)]


def count_variants(chosen):
    return sum(2 ** len(sentence.edits) for sentence in chosen)


def attributions(chosen, metric):
    texts = [s.source for s in chosen], [s.correction for s in chosen]
    # Like the baseline, it takes each text exactly as given.
    results = attribute_edits(*texts, metric, method="shapley", keep_spacing=True, whole=True)
    return np.concatenate([result.attributions for result in results])


def plain_shapley(sentence, score):
    count = len(sentence.edits)
    texts = [sentence.apply(mask) for mask in range(2**count)]
    with torch.no_grad():
        parts = [score(sentence.source, texts[i : i + 32]) for i in range(0, len(texts), 32)]
    values = torch.cat(parts).double().tolist()
    return [
        sum(
            (values[mask | 1 << edit] - values[mask]) / (count * comb(count - 1, mask.bit_count()))
            for mask in range(2**count)
            if not mask >> edit & 1
        )
        for edit in range(count)
    ]


def compare(bench, job, chosen, score, metric, their_share=1, note=lambda seconds: ""):
    """Seconds a variant. A baseline whose cost ignores the text needs only a share of them."""
    shortest = min(chosen, key=lambda sentence: len(sentence.edits))
    plain_shapley(shortest, score), attributions([shortest], metric)
    some = chosen[: max(1, round(len(chosen) * their_share))]
    theirs, expected = bench.timed(lambda: [plain_shapley(sentence, score) for sentence in some])
    mine, found = bench.timed(lambda: attributions(chosen, metric))
    expected = np.concatenate(expected)
    error = np.abs(found[: len(expected)] - expected).max() / np.abs(expected).max()
    counts = count_variants(some), count_variants(chosen)
    described = f"{counts[0]} and {counts[1]} variants{note(mine)}"
    bench.report(job, theirs / counts[0], mine / counts[1], error, 1e-3, described)


def perplexity(bench):
    folder = bench.folder(GPT2, "AutoModelForCausalLM")
    model = AutoModelForCausalLM.from_pretrained(folder).to(bench.device)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token

    def score(source, texts):
        batch = tokenizer(texts, padding=True, add_special_tokens=False, return_tensors="pt")
        ids, mask = (batch[key].to(bench.device) for key in ("input_ids", "attention_mask"))
        logits = model(ids, attention_mask=mask, use_cache=False).logits
        losses = F.cross_entropy(logits.flatten(0, 1), ids.roll(-1, 1).flatten(), reduction="none")
        return -((losses.view(ids.shape)[:, :-1] * mask[:, 1:]).sum(1) / mask[:, 1:].sum(1)).exp()

    chosen = sentences(bench, 20_000 if bench.on_gpu else 800)
    texts = [s.apply(mask) for s in chosen for mask in range(2 ** len(s.edits))]
    rows = tokenizer(texts, add_special_tokens=False)["input_ids"]
    prefixes = len({tuple(row[:end]) for row in rows for end in range(1, len(row))})
    weights = sum(w.numel() for name, w in model.named_parameters() if "wpe" not in name)

    def share(seconds):
        return f"; {2 * weights * prefixes / seconds / bench.peak:.0%} of the matrix-product rate"

    metric = plugins.gec_metric("ppl", model=folder, device=str(bench.device))
    compare(bench, "Exact Shapley, GPT-2 perplexity", chosen, score, metric, note=share)


def encoders(bench):
    """The quality models are BERT-base with new heads, which cost what the authors' do."""
    names = [f"some/{name}" for name in ("grammer", "fluency", "meaning")]
    folders = [bench.folder(BERT, seed=i, to=name, num_labels=1) for i, name in enumerate(names)]
    heads = [
        AutoModelForSequenceClassification.from_pretrained(f).to(bench.device) for f in folders
    ]
    bare = AutoModel.from_pretrained(folders[0]).to(bench.device)
    tokenizer, device = AutoTokenizer.from_pretrained(folders[0]), str(bench.device)

    def padded(*texts):
        options = {"padding": "max_length", "max_length": 128, "truncation": True}
        return tokenizer(*texts, **options, return_tensors="pt").to(bench.device)

    def pooled(texts):
        batch = padded(texts)
        return (bare(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(1)

    def impara(source, texts):
        close = F.cosine_similarity(pooled([source] * len(texts)), pooled(texts)) >= 0.9
        return heads[0](**padded(texts)).logits[:, 0].sigmoid() * close

    def some(source, texts):
        inputs = padded(texts), padded(texts), padded([source] * len(texts), texts)
        parts = [(head(**x).logits[:, 0] - 1) / 3 for head, x in zip(heads, inputs, strict=True)]
        return 0.55 * parts[0] + 0.43 * parts[1] + 0.02 * parts[2]

    chosen = sentences(bench, 2000 if bench.on_gpu else 600)
    models = {"quality_model": folders[0], "similarity_model": folders[0]}
    metric = plugins.gec_metric("impara", **models, device=device)
    compare(bench, "Exact Shapley, IMPARA", chosen, impara, metric, 0.1)
    metric = plugins.gec_metric("some", weights=bench.scratch / "some", device=device)
    compare(bench, "Exact Shapley, SOME", chosen, some, metric, 0.1)
