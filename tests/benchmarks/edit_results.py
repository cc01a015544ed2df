"""The figures of docs/gec-results.md: python tests/benchmarks/edit_results.py DATA_FOLDER OUT

It takes every second sentence of JFLEG and every fourth of CoNLL-2014, which SEEDA's systems
corrected. `--all` takes them all. Scores are cached, so a second run is quick.
"""

from iaeval_captum.gec.corpus import read_corpus

NOT_SYSTEMS = ("INPUT", "REF-F", "REF-M")


def sliced(path, rows, folder):
    """A copy of a file with only some of its sentences."""
    end = "\n\n" if path.suffix == ".m2" else "\n"
    items = path.read_text(encoding="utf-8").removesuffix(end).split(end)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / path.name).write_text(end.join(items[rows]) + end, encoding="utf-8")
    return folder / path.name


def jfleg(data, rows, folder):
    source = sliced(data / "jfleg/dev.src", rows, folder)
    systems = [sliced(path, rows, folder) for path in sorted(data.glob("jfleg/outputs/*.txt"))]
    references = [sliced(path, rows, folder) for path in sorted(data.glob("jfleg/dev.ref*"))]
    return read_corpus(source, systems, references=references, extractor="errant")


def seeda(data, rows, folder):
    source = sliced(data / "seeda/outputs/INPUT.txt", rows, folder)
    paths = [p for p in sorted(data.glob("seeda/outputs/*.txt")) if p.stem not in NOT_SYSTEMS]
    systems = [sliced(path, rows, folder) for path in paths]
    gold = sliced(data / "m2/nucle14-2a.m2", rows, folder)
    return read_corpus(source, systems, reference_m2=gold, extractor="errant")
