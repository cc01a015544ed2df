"""Last-layer queries on DistilBERT, beside Captum."""

from functools import partial

import torch
from captum.influence import SimilarityInfluence, TracInCP, TracInCPFast, TracInCPFastRandProj
from captum.influence._utils.nearest_neighbors import NearestNeighbors
from datasets import Dataset
from harness import DISTILBERT
from torch.utils.data import DataLoader, TensorDataset
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from iaeval_captum import (
    FeatureSimilarity,
    GradientSimilarity,
    LastLayerTracIn,
    RepresenterPointSelection,
)

TESTS, K = 8, 100
SUM = torch.nn.CrossEntropyLoss(reduction="sum")


class Logits(torch.nn.Module):
    """The wrapper that Captum needs. It drops columns that are all padding."""

    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, ids):
        ids = ids[:, : int((ids != 0).sum(1).max())]
        return self.inner(ids, ids != 0).logits


class ExactNeighbours(NearestNeighbors):
    """One matrix product, which is exact. Captum's default, Annoy, looks up one query at a time."""

    def setup(self, data):
        self.data = data

    def get_nearest_neighbors(self, query, k):
        found = (query @ self.data.T).topk(k)
        return found.indices, found.values


def keep(model, checkpoint):
    return 1.0


def gap(ours, theirs):
    return float((ours.cpu() - theirs.cpu()).abs().max() / theirs.abs().max())


def loaded(bench, name):
    """A classifier, and a function that gives SST-2's first rows as tensors and as a table."""
    folder = bench.folder(name)
    model = AutoModelForSequenceClassification.from_pretrained(folder).to(bench.device)
    tokenizer = AutoTokenizer.from_pretrained(folder)

    def encode(split, count):
        texts, labels = (column[:count] for column in bench.reviews(split))
        ids = tokenizer(texts, padding=True, return_tensors="pt")["input_ids"]
        table = Dataset.from_dict({"input_ids": tokenizer(texts)["input_ids"], "label": labels})
        return (ids.to(bench.device), torch.tensor(labels, device=bench.device)), table

    return model, encode


def run(bench):
    size, (model, encode) = 8192 if bench.on_gpu else 2048, loaded(bench, DISTILBERT)
    model.classifier.bias = None  # TracInCPFast leaves it out
    wrapped = Logits(model).eval()
    (train, table), (test, test_table) = encode("train", size), encode("test", TESTS)
    data = TensorDataset(*train)
    by_length = torch.utils.data.Subset(data, (train[0] != 0).sum(1).argsort().tolist())
    GradientSimilarity(model, test_table).influence(test_table)  # warms the model up

    def fast(rows):
        method = TracInCPFast(
            wrapped, model.classifier, rows, ["now"], keep, SUM, 64, vectorize=True
        )
        return method.influence(test, k=K).influence_scores

    def ours(method):
        return bench.timed(lambda: method.influence(test_table, k=K).influence_scores)

    tracin = LastLayerTracIn(model, table)
    (first, found), (theirs, expected) = ours(tracin), bench.timed(partial(fast, data))
    error = gap(found, expected)
    bench.report(f"First top-{K} query, {size:,} rows; TracInCPFast", theirs, first, error, 1e-3)
    in_order, expected = bench.timed(partial(fast, by_length))
    bench.report(
        "The same, Captum's rows sorted by length", in_order, first, gap(found, expected), 1e-3
    )
    later, found = ours(tracin)
    bench.report(
        "A later query", theirs, later, gap(found, expected), 1e-3, f"{TESTS} test examples"
    )
    for kind in (FeatureSimilarity, GradientSimilarity, RepresenterPointSelection):
        if not bench.on_gpu:
            seconds = ours(kind(model, tracin.store))[0]
            bench.report(f"A further method, {kind.__name__}", theirs, seconds)

    (ids, labels), many = encode("test", 512)
    stored = TracInCPFastRandProj(
        wrapped, model.classifier, by_length, ["now"], keep, SUM, 64,
        vectorize=True, nearest_neighbors=ExactNeighbours(),
    )  # fmt: skip
    order = (ids != 0).sum(1).argsort()
    batches = DataLoader(TensorDataset(ids[order], labels[order]), 64)
    slow, expected = bench.timed(lambda: torch.cat([stored.influence(b, k=K)[1] for b in batches]))
    mine, found = bench.timed(lambda: tracin.influence(many, k=K).influence_scores)
    job = f"{len(many)} queries on stored features; TracInCPFastRandProj, sorted by length"
    bench.report(job, slow, mine, gap(found[order], expected), 1e-3)

    def similarity():
        def cosines(tests, rows):  # Captum passes a one-layer list, which its own metric refuses
            tests = tests[0] if isinstance(tests, list) else tests
            return torch.nn.functional.normalize(tests) @ torch.nn.functional.normalize(rows).T

        method = SimilarityInfluence(
            wrapped, "inner.dropout", data, str(bench.scratch), "model", cosines, batch_size=64
        )
        with torch.no_grad():
            return method.influence(test[0], top_k=K)["inner.dropout"][1]

    def normalised():
        method = TracInCP(
            wrapped, DataLoader(data, 64), ["now"], keep, ["inner.classifier"], SUM,
            sample_wise_grads_per_batch=True,
        )  # fmt: skip
        lengths = method.self_influence(test)[:, None] * method.self_influence()
        return (method.influence(test) / lengths.sqrt()).topk(K).values

    if not bench.on_gpu:
        for job, kind, baseline in (
            ("FS; SimilarityInfluence", FeatureSimilarity, similarity),
            ("GS; TracInCP on the last layer, normalised", GradientSimilarity, normalised),
        ):
            (mine, found), (theirs, expected) = ours(kind(model, table)), bench.timed(baseline)
            bench.report(job, theirs, mine, gap(found, expected), 1e-3)
