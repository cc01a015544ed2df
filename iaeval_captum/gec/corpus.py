"""The corrections that a job explains, from texts or from files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

from iaeval_captum import plugins
from iaeval_captum.errors import InputError, for_caller
from iaeval_captum.gec.analyses import reference_labels
from iaeval_captum.gec.edits import Sentence
from iaeval_captum.gec.extractors import Extractor, checked, stripped_pairs
from iaeval_captum.gec.files import M2, read_m2, read_seeda
from iaeval_captum.gec.files.layouts import Reader
from iaeval_captum.gec.files.m2 import Block
from iaeval_captum.gec.files.tables import Columns
from iaeval_captum.gec.places import at
from iaeval_captum.gec.resolve import extractor_of, plugin_of
from iaeval_captum.gec.scoring import Grader
from iaeval_captum.gec.spacing import respaced, style_of
from iaeval_captum.gec.tokens import squeezed, tokens

File = str | PathLike[str]
Names = str | Sequence[str]

_SAMPLE = Path(__file__).parents[1] / "sample" / "gec"


@dataclass(frozen=True)
class Corpus:
    """Each system's corrections of the same sources.

    Attributes:
        edits_from: The extractor with its options, or the kind of file.
        references: Each reference's corrections of those sources, with None where it has none.
        judgements: People's labels for the edits of each source.
        ids: What the files call each source.
        gold: The M2 file that the references come from.
        extractor_code: Changes with the version and code of the extractor, if there is one.
    """

    title: str
    systems: dict[str, list[Sentence]]
    edits_from: str
    references: list[list[Sentence | None]] = field(default_factory=list)
    judgements: list[tuple[bool, ...]] | None = None
    notes: list[str] = field(default_factory=list)
    ids: list[str] | None = None
    gold: M2 | None = None
    keeps_spacing: bool = False
    extractor_code: str | None = None

    @property
    def sources(self) -> list[str]:
        return [sentence.source for sentence in next(iter(self.systems.values()))]

    @property
    def labels_from(self) -> str | None:
        return "people" if self.judgements else "references" if self.references else None

    def references_of(self, row: int) -> list[str]:
        """A source that nobody corrected is its own reference, as in the M2 scorer."""
        texts = [own.correction for each in self.references if (own := each[row])]
        if texts or not self.references:
            return texts
        return [next(iter(self.systems.values()))[row].source]

    def blocks(self) -> list[Block]:
        """Each source and its references' edits, as in an M2 file."""
        if self.gold:
            return self.gold.blocks
        style = style_of(self.sources)
        is_split = style.tokenised or style.segmented or self.extractor_code is None
        blocks = []
        for row, source in enumerate(self.sources):
            block = Block(source.split() if is_split else tokens(source), {})
            if given := {
                str(n): own for n, each in enumerate(self.references) if (own := each[row])
            }:
                grader = Grader(source, block)
                block = Block(block.tokens, {name: grader.of(own) for name, own in given.items()})
            blocks.append(block)
        return blocks

    def labels(self, row: int, sentence: Sentence) -> Sequence[bool] | None:
        """Whether each edit of a system's `sentence` is right, where that is known."""
        if self.judgements:
            return self.judgements[row]
        if not self.references:
            return None
        others = self.gold.alternatives[row] if self.gold else []
        return reference_labels(sentence, [*self.references_of(row), *others])


class _Aligner:
    """Finds the edits of any corrections of the same sources, and notes what it respaces."""

    def __init__(
        self, sources: Sequence[str], extractor: str | Extractor | None, keep_spacing: bool = False
    ) -> None:
        self.sources = [source for source, _ in stripped_pairs(sources, sources)]
        self.extractor = extractor_of(extractor)
        self.style = None if keep_spacing else style_of(self.sources)
        self.notes: list[str] = []

    def corrections(self, name: str, texts: Sequence[str]) -> list[Sentence]:
        with at(name):
            pairs = stripped_pairs(self.sources, texts)
            texts = [respaced(*pair, self.style) if self.style else pair[1] for pair in pairs]
            if count := sum(text != given for text, (_, given) in zip(texts, pairs, strict=True)):
                self.notes.append(
                    f"{name}: {count:,} of {len(texts):,} corrections were given the source's "
                    "tokenisation or line breaks. "
                    + for_caller("--keep-spacing keeps them as they are.")
                )
            return checked(self.extractor, self.sources, texts)

    def references(self, references: Sequence[Sequence[str]]) -> list[list[Sentence | None]]:
        """A blank is no reference, unless all are blank: then the sentence is to be deleted."""
        found = [self.corrections(f"Reference {n}", own) for n, own in enumerate(references, 1)]
        written = [any(own.correction for own in row) for row in zip(*found, strict=True)]
        return [
            [own if own.correction or not written[row] else None for row, own in enumerate(each)]
            for each in found
        ]


def from_texts(
    title: str,
    sources: Sequence[str],
    systems: Mapping[str, Sequence[str]],
    references: Sequence[Sequence[str]] = (),
    extractor: str | Extractor | None = None,
    keep_spacing: bool = False,
) -> Corpus:
    """A corpus from each system's corrections by its name, and each reference's corrections."""
    if not systems or not len(sources):
        raise InputError("There are no corrections to explain.")
    aligner = _Aligner(sources, extractor, keep_spacing)
    finder = aligner.extractor
    return Corpus(
        title,
        {name: aligner.corrections(name, texts) for name, texts in systems.items()},
        extractor if isinstance(extractor, str) else finder.name,
        aligner.references(references),
        notes=aligner.notes,
        keeps_spacing=keep_spacing,
        extractor_code=plugin_of("edit_extractor", extractor)
        or plugins.code_identity(type(finder)),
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
    keep_spacing: bool = False,
    encoding: str | None = None,
    source_column: str | None = None,
    hypothesis_column: Names = (),
    reference_column: Names = (),
) -> Corpus:
    """A corpus from parallel files, a table, an M2 file or SEEDA's folder. With none, the sample.

    The arguments are the options of `iaeval gec`.
    """
    outputs, targets = _paths(hypotheses), _paths(references)
    names = source_column or (), hypothesis_column, reference_column
    reader = Reader(Columns(*([n] if isinstance(n, str) else list(n) for n in names)), encoding)
    if sum([source is not None or bool(outputs), m2 is not None, seeda is not None]) > 1:
        raise InputError(
            "Give only one of --source with --hypothesis, --m2 and --seeda. An M2 file of gold "
            "edits goes in --reference-m2."
        )
    if targets and reference_m2 is not None:
        raise InputError("Give --reference or --reference-m2, not both.")
    gold = None if reference_m2 is None else read_m2(Path(reference_m2), skip_bad_edits, encoding)
    known = None
    if gold and outputs and source is None:
        source, known = reference_m2, gold.sources
    if source is not None:
        read = reader.parallel(Path(source), outputs, targets, known)
        own = read.references if reference_m2 is None else []
        corpus = from_texts(Path(source).name, *read[:2], own, extractor, keep_spacing)
        corpus = replace(corpus, ids=read.ids, notes=[*read.notes, *corpus.notes])
    elif outputs:
        raise InputError("Give both --source and --hypothesis.")
    elif m2 is None and seeda is None:
        if targets or reference_m2 is not None:
            raise InputError("References need corrections: give --source and --hypothesis too.")
        return _sample(extractor)
    elif extractor is not None:
        raise InputError("--m2 and --seeda bring their own edits, so --extractor cannot be used.")
    elif m2 is not None:
        corpus = _m2(Path(m2), read_m2(Path(m2), skip_bad_edits, encoding))
        aligner = _Aligner(corpus.sources, None, keep_spacing)
        found = aligner.references(reader.references(Path(m2), corpus.sources, targets))
        corpus = replace(corpus, references=found, notes=[*corpus.notes, *aligner.notes])
    elif targets or reference_m2 is not None:
        raise InputError("--seeda takes no references: its lines have no fixed order to match.")
    elif seeda is not None:
        corpus = _seeda(Path(seeda), encoding)
    return _with_gold(corpus, Path(reference_m2), gold) if gold and reference_m2 else corpus


def _paths(files: File | Sequence[File]) -> list[Path]:
    return [Path(files)] if isinstance(files, str | PathLike) else [Path(file) for file in files]


def _sample(extractor: str | Extractor | None) -> Corpus:
    corpus = read_corpus(
        _SAMPLE / "source.txt",
        [_SAMPLE / f"{name}.txt" for name in ("careful", "hasty", "rewriter")],
        references=_SAMPLE / "reference.txt",
        extractor=extractor,
    )
    note = "The sample is model-written. It shows how the tool works, and is no evidence."
    return replace(corpus, title="the sample", notes=[note])


def _m2(path: Path, read: M2) -> Corpus:
    systems = {f"annotator {name}": sentences for name, sentences in read.systems.items()}
    return Corpus(path.name, systems, "M2", notes=read.notes)


def _seeda(folder: Path, encoding: str | None) -> Corpus:
    read = read_seeda(folder, encoding)
    notes = [f"{file}, line {line} is left out. {cause}" for file, line, cause in read.skipped]
    return Corpus("SEEDA", {"SEEDA": read.sentences}, "SEEDA", judgements=read.labels, notes=notes)


def _with_gold(corpus: Corpus, path: Path, gold: M2) -> Corpus:
    ours, theirs = corpus.sources, gold.sources
    if len(ours) != len(theirs):
        raise InputError(f"{corpus.title} has {len(ours)} sentences but {path} has {len(theirs)}.")
    for row, (own, other) in enumerate(zip(ours, theirs, strict=True), 1):
        if squeezed(own) != squeezed(other):
            raise InputError(f"Source {row} is {own!r} in {corpus.title} but {other!r} in {path}.")
    aligner = _Aligner(ours, None)
    references = []
    for name, sentences in gold.systems.items():
        if ours != theirs:
            texts = [sentence.correction for sentence in sentences]
            sentences = aligner.corrections(f"{path}, annotator {name}", texts)
        rows = zip(sentences, gold.blocks, strict=True)
        references.append([sentence if name in block.edits else None for sentence, block in rows])
    return replace(corpus, references=references, gold=gold, notes=[*corpus.notes, *gold.notes])
