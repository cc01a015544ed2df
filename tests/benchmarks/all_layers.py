"""Methods over all layers, beside Captum and kronfluence, and the kernel's index at full size."""

import torch
from captum.influence import TracInCP
from harness import BERT, DISTILBERT, MINILM, TINY
from queries import SUM, Logits, gap, keep, loaded
from scale import watched
from torch.utils.data import DataLoader, TensorDataset

from iaeval_captum import KernelInfluence, TracIn, plugins


def share(bench, model, table, seconds):
    """Of the matrix-product rate, for one pass forward and one back through the linear layers."""
    weights = sum(m.weight.numel() for m in model.modules() if isinstance(m, torch.nn.Linear))
    work = 4 * weights * sum(map(len, table["input_ids"]))
    return f"{work / seconds / bench.peak:.0%} of the matrix-product rate"


def tracin(bench):
    """Captum batches gradients only for linear layers. For all weights, single rows are best."""
    model, encode = loaded(bench, MINILM)
    (train, table), (test, test_table) = encode("train", 256), encode("test", 8)
    rows, wrapped = TensorDataset(*train), Logits(model).eval()
    linear = [n for n, layer in model.named_modules() if isinstance(layer, torch.nn.Linear)]
    TracIn(model, test_table).influence(test_table)  # warms the model up

    def captum(layers):
        loss = SUM if layers else torch.nn.CrossEntropyLoss(reduction="none")
        names = layers and [f"inner.{name}" for name in layers]
        method = TracInCP(
            wrapped, DataLoader(rows, 16 if layers else 1), ["now"], keep, names, loss,
            sample_wise_grads_per_batch=bool(layers),
        )  # fmt: skip
        return method.influence(test)

    def compare(job, layers):
        theirs, expected = bench.timed(lambda: captum(layers))
        ours, found = bench.timed(lambda: TracIn(model, table, layers=layers).influence(test_table))
        note = share(bench, model, table, ours)
        bench.report(job, theirs, ours, gap(found, expected), 1e-3, note)

    compare("TracIn over all weights, MiniLM, 256 rows, 8 test examples; TracInCP", None)
    compare("The same over its linear layers, where Captum batches gradients", linear)


def kernel(bench):
    """kronfluence takes seconds a row of DistilBERT on a CPU, hence the few rows."""

    def compare(name, rows, tests):
        model, encode = loaded(bench, name)
        table, queries = encode("train", rows)[1], encode("test", tests)[1]
        few = queries.select(range(2))
        KernelInfluence(model, few, workers=1).influence(few)  # warms the model up
        plugins.check("influence_method", "ekfac", {})  # imports are not timed
        ours, theirs = (
            bench.timed(lambda m=m: plugins.influence_method(m, model, table).influence(queries))[0]
            for m in ("kernel", "ekfac")
        )
        job = f"kernel's first query, {name.split('/')[1]}, {rows:,} rows, {tests} test examples"
        bench.report(f"{job}; kronfluence", theirs, ours, note=share(bench, model, table, ours))

    for job in [(BERT, 2048, 32)] if bench.on_gpu else [(TINY, 2000, 100), (DISTILBERT, 64, 8)]:
        compare(*job)


def index(bench):
    model, encode = loaded(bench, TINY)
    table = encode("train", None)[1]

    def measure(rows):
        folder, one = bench.scratch / f"index-{rows}", table.select([0])
        method = KernelInfluence(model, table.select(range(rows)), cache=folder)
        first, built = watched(bench, lambda: method.influence(one, k=10))
        later = [bench.timed(lambda n=n: method.influence(table.select([n]), k=10)) for n in (1, 2)]
        many, added = watched(bench, lambda: method.influence(table.select(range(1000)), k=100))
        size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
        print(
            f"An index of {rows:,} rows: {first:.1f} s, {built:.0f} MB of added memory and "
            f"{size / 1e6:.0f} MB of disk. A later query: {max(s for s, _ in later):.2f} s. "
            f"1,000 queries: {many:.1f} s and {added:.0f} MB"
        )

    for rows in len(table) // 10, len(table):
        measure(rows)
