"""The corrections that a job explains, from texts or from files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

from iaeval_captum.errors import InputError
from iaeval_captum.gec.analyses import reference_labels
from iaeval_captum.gec.edits import Sentence
from iaeval_captum.gec.extractors import Extractor, checked
from iaeval_captum.gec.files import read_m2, read_parallel, read_seeda
from iaeval_captum.gec.places import at
from iaeval_captum.gec.resolve import extractor_of

File = str | PathLike[str]

_SAMPLE = Path(__file__).parents[1] / "sample" / "gec"


@dataclass(frozen=True)
class Corpus:
    """Each system's corrections of the same sources.

    `edits_from` names the extractor or the kind of file. `references` holds each reference's
    corrections of those sources, and `judgements` people's labels for the edits of each source.
    """

    title: str
    systems: dict[str, list[Sentence]]
    edits_from: str
    references: list[list[Sentence]] = field(default_factory=list)
    judgements: list[tuple[bool, ...]] | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def sources(self) -> list[str]:
        return [sentence.source for sentence in next(iter(self.systems.values()))]

    @property
    def labels_from(self) -> str | None:
        return "people" if self.judgements else "references" if self.references else None

    def labels(self, row: int, sentence: Sentence) -> Sequence[bool] | None:
        """Whether each edit of a system's `sentence` is right, where that is known."""
        if self.judgements:
            return self.judgements[row]
        if self.references:
            return reference_labels(sentence, [each[row] for each in self.references])
        return None


def from_texts(
    title: str,
    sources: Sequence[str],
    systems: Mapping[str, Sequence[str]],
    references: Sequence[Sequence[str]] = (),
    extractor: str | Extractor | None = None,
) -> Corpus:
    """A corpus from each system's corrections by its name, and each reference's corrections."""
    if not systems or not len(sources):
        raise InputError("There are no corrections to explain.")
    finder = extractor_of(extractor)

    def extract(place: str, texts: Sequence[str]) -> list[Sentence]:
        with at(place):
            return checked(finder, sources, texts)

    return Corpus(
        title,
        {name: extract(name, texts) for name, texts in systems.items()},
        finder.name,
        [extract(f"Reference {number}", texts) for number, texts in enumerate(references, 1)],
    )


def read_corpus(
    source: File | None = None,
    hypotheses: File | Sequence[File] = (),
    *,
    m2: File | None = None,
    seeda: File | None = None,
    references: File | Sequence[File] = (),
    reference_m2: File | None = None,
    extractor: str | Extractor | None = None,
    skip_bad_edits: bool = False,
) -> Corpus:
    """A corpus from parallel files, an M2 file or SEEDA's folder. With none, the sample."""
    outputs, targets = _paths(hypotheses), _paths(references)
    if sum([source is not None or bool(outputs), m2 is not None, seeda is not None]) > 1:
        raise InputError(
            "Give only one of --source with --hypothesis, --m2 and --seeda. An M2 file of gold "
            "edits goes in --reference-m2."
        )
    if targets and reference_m2 is not None:
        raise InputError("Give --reference or --reference-m2, not both.")
    if source is not None or outputs:
        corpus = _parallel(source, outputs, targets, extractor)
    elif m2 is None and seeda is None:
        if targets or reference_m2 is not None:
            raise InputError("References need corrections: give --source and --hypothesis too.")
        return _sample(extractor)
    elif extractor is not None:
        raise InputError("--m2 and --seeda bring their own edits, so --extractor cannot be used.")
    elif m2 is not None:
        corpus = _m2(Path(m2), targets, skip_bad_edits)
    elif targets or reference_m2 is not None:
        raise InputError("--seeda takes no references: its lines have no fixed order to match.")
    elif seeda is not None:
        corpus = _seeda(Path(seeda))
    if reference_m2 is None:
        return corpus
    return _with_gold(corpus, Path(reference_m2), skip_bad_edits)


def _paths(files: File | Sequence[File]) -> list[Path]:
    return [Path(files)] if isinstance(files, str | PathLike) else [Path(file) for file in files]


def _parallel(
    source: File | None, outputs: list[Path], targets: list[Path], extractor: str | Extractor | None
) -> Corpus:
    if source is None or not outputs:
        raise InputError("Give both --source and --hypothesis.")
    sources, *others = read_parallel(Path(source), *outputs, *targets)
    systems = dict(zip(_names(outputs), others, strict=False))
    return from_texts(Path(source).name, sources, systems, others[len(outputs) :], extractor)


def _names(paths: list[Path]) -> list[str]:
    """The shortest form of the paths that tells them apart."""
    for names in (
        [path.stem for path in paths],
        [path.name for path in paths],
        [f"{path.parent.name}/{path.stem}" for path in paths],
        [str(path) for path in paths],
    ):
        if len(set(names)) == len(paths):
            return names
    raise InputError(f"{max(paths, key=paths.count)} is given twice as a hypothesis.")


def _sample(extractor: str | Extractor | None) -> Corpus:
    outputs = [_SAMPLE / f"{name}.txt" for name in ("careful", "hasty", "rewriter")]
    corpus = _parallel(_SAMPLE / "source.txt", outputs, [_SAMPLE / "reference.txt"], extractor)
    note = "The sample is model-written. It shows how the tool works, and is no evidence."
    return replace(corpus, title="the sample", notes=[note])


def _m2(path: Path, targets: list[Path], skip_bad: bool) -> Corpus:
    read = read_m2(path, skip_bad)
    systems = {f"annotator {name}": sentences for name, sentences in read.systems.items()}
    corpus = Corpus(path.name, systems, "M2", notes=read.notes)
    for target in targets:
        (lines,) = read_parallel(target)
        with at(f"{path} and {target}"):
            corpus.references.append(checked(extractor_of(None), corpus.sources, lines))
    return corpus


def _seeda(folder: Path) -> Corpus:
    read = read_seeda(folder)
    notes = [f"{file}, line {line} is left out. {cause}" for file, line, cause in read.skipped]
    return Corpus("SEEDA", {"SEEDA": read.sentences}, "SEEDA", judgements=read.labels, notes=notes)


def _with_gold(corpus: Corpus, path: Path, skip_bad: bool) -> Corpus:
    gold = _m2(path, [], skip_bad)
    ours, theirs = corpus.sources, gold.sources
    if len(ours) != len(theirs):
        raise InputError(f"{corpus.title} has {len(ours)} sentences but {path} has {len(theirs)}.")
    for row, (own, other) in enumerate(zip(ours, theirs, strict=True), 1):
        if own.split() != other.split():
            raise InputError(f"Source {row} is {own!r} in {corpus.title} but {other!r} in {path}.")
    references = list(gold.systems.values())
    return replace(corpus, references=references, notes=[*corpus.notes, *gold.notes])
