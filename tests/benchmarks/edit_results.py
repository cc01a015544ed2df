"""The figures of docs/gec-results.md: python tests/benchmarks/edit_results.py DATA_FOLDER OUT

It takes every second sentence of JFLEG and every fourth of CoNLL-2014, which SEEDA's systems
corrected. A job whose results are in OUT is not run again.
"""

import sys
from pathlib import Path
from statistics import fmean

from iaeval_captum import combine_edits, filter_edits, run_gec
from iaeval_captum.gec.corpus import read_corpus
from iaeval_captum.gec.saved import read_gec
from iaeval_captum.gec.scoring import Counts, corpus_scores

METRIC = "ppl:precision=bf16"
NOT_SYSTEMS = ("INPUT", "REF-F", "REF-M")


def sliced(path, step, folder):
    """A copy of a file with only some of its sentences."""
    end = "\n\n" if path.suffix == ".m2" else "\n"
    items = path.read_text(encoding="utf-8").removesuffix(end).split(end)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / path.name).write_text(end.join(items[::step]) + end, encoding="utf-8")
    return folder / path.name


def jfleg(data, folder):
    source = sliced(data / "jfleg/dev.src", 2, folder)
    systems = [sliced(path, 2, folder) for path in sorted(data.glob("jfleg/outputs/*.txt"))]
    references = [sliced(path, 2, folder) for path in sorted(data.glob("jfleg/dev.ref*"))]
    return read_corpus(source, systems, references=references, extractor="errant")


def seeda(data, folder):
    source = sliced(data / "seeda/outputs/INPUT.txt", 4, folder)
    paths = [p for p in sorted(data.glob("seeda/outputs/*.txt")) if p.stem not in NOT_SYSTEMS]
    systems = [sliced(path, 4, folder) for path in paths]
    gold = sliced(data / "m2/nucle14-2a.m2", 4, folder)
    return read_corpus(source, systems, reference_m2=gold, extractor="errant")


def judgements(data, folder):
    return read_corpus(seeda=data / "seeda")


def halves(results):
    """The results for the first half of the sources, and for the second."""
    middle = len(results["m2"]) // 2
    cut = middle * len(results["systems"])
    return [
        results | {"sentences": results["sentences"][rows], "m2": results["m2"][blocks]}
        for rows, blocks in ((slice(cut), slice(middle)), (slice(cut, None), slice(middle, None)))
    ]


def pooled(scores):
    return corpus_scores([Counts(own["tp"], own["fp"], own["fn"])] for own in scores)


def show(name, systems):
    """Precision, recall and F0.5: the mean over systems, of each one's two halves together."""
    scores = list(map(pooled, systems))
    means = (fmean(own[key] for own in scores) for key in ("precision", "recall", "f0.5"))
    print(f"  {name:28}", *(f"{100 * mean:5.1f}" for mean in means))


def act_on(results):
    """Each half is filtered and combined with the settings that the other half chose."""
    both = halves(results)
    folds = [both, both[::-1]]
    names = results["systems"]
    plain = [filter_edits(test, save=False) for test, _ in folds]
    tuned = [filter_edits(test, dev=dev, save=False) for test, dev in folds]
    for title, found in ("threshold 0", plain), ("chosen threshold", tuned):
        print(title, [round(own["threshold"], 2) for own in found])
        for key in "before", "after", "random":
            show(key, ([own["systems"][name][key] for own in found] for name in names))
    for name in names:
        for key in "before", "after":
            show(f"{name} {key}", [[own["systems"][name][key] for own in tuned]])
    found = [combine_edits(test, dev=dev, save=False) for test, dev in folds]
    print("combining", [(own["threshold"], own["votes"], own["voting"]["votes"]) for own in found])
    for key in "voting", "combined":
        show(key, [[own[key] for own in found]])


if __name__ == "__main__":
    data, out = map(Path, sys.argv[1:])
    for read in jfleg, seeda, judgements:
        folder = out / read.__name__
        if not (folder / "results.json").exists():
            run_gec(read(data, out / "inputs"), METRIC, budget=64, out=folder, workers=1)
        results = read_gec(folder)
        print(read.__name__, results["signatures"][METRIC], results["metrics"][METRIC]["agreement"])
        if results["labels_from"] == "references":
            act_on(results)
