"""A job's saved results, opened again to compare, filter or export them."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from functools import cached_property
from os import PathLike
from typing import Any

from iaeval_captum.errors import InputError
from iaeval_captum.gec.corpus import from_texts
from iaeval_captum.gec.edits import Edit, Sentence, seams_of, skip_space
from iaeval_captum.gec.files.m2 import Block, M2Edit
from iaeval_captum.gec.scoring import Grader
from iaeval_captum.gec.tokens import Span, token_spans
from iaeval_captum.outputs import digest, read_results

FORMAT = "iaeval-gec"
VERSION = 2

Saved = dict[str, Any]
Results = Saved | str | PathLike[str]


def read_gec(results: Results) -> Saved:
    """What `run_gec` returned, or wrote into a folder, in today's format."""
    if isinstance(results, str | PathLike):
        results = read_results(results, FORMAT, VERSION)
    elif not isinstance(results, Mapping) or results.get("format") != FORMAT:
        raise InputError("Give the results of run_gec, or the folder that it wrote.")
    return _from_version_1(results) if results["version"] == 1 else results


def _from_version_1(old: Saved) -> Saved:
    """Its edits counted each extractor's own tokens, and it lacks what was added since."""
    sentences = []
    for saved in old["sentences"]:
        spans = token_spans(saved["source"])
        starts, ends = [start for start, _ in spans], [end for _, end in spans]
        edits = [
            edit | {"start": bisect_right(ends, start), "end": bisect_left(starts, end)}
            for edit, ((start, end), _) in zip(
                saved["edits"], sentence_of(saved).spans, strict=True
            )
        ]
        metrics = {name: own | {"sentences": []} for name, own in saved["metrics"].items()}
        sentences.append(saved | {"id": None, "edits": edits, "metrics": metrics})
    new = old | {
        "version": VERSION,
        "settings": old["settings"] | {"whole": True, "keep_spacing": True},
        "sentences": sentences,
        "m2": None,
        "comparison": None,
    }
    return new | {"signatures": signatures(new)}


def sentence_of(saved: Saved) -> Sentence:
    """A saved correction, whose `segments` say where each edit lies."""
    sides: list[list[Span]] = []
    for text, side in (saved["source"], "original"), (saved["correction"], "correction"):
        sides.append([])
        at = 0
        for segment in saved["segments"]:
            is_edit = isinstance(segment, int)
            piece = saved["edits"][segment][side] if is_edit else segment.strip()
            start = skip_space(text, at) if piece else at
            at = start + len(piece)
            if is_edit:
                sides[-1].append((start, at))
    edits = tuple(
        Edit(**edit, seams=seams_of(saved["correction"], span))
        for edit, span in zip(saved["edits"], sides[1], strict=True)
    )
    return Sentence(saved["source"], saved["correction"], edits, tuple(zip(*sides, strict=True)))


def signatures(results: Saved) -> dict[str, str]:
    """For each metric, one line that holds every setting behind its figures."""
    settings, sentences = results["settings"], results["sentences"]
    given = "source", "correction", "edits", "references", "labels"
    data = digest([[own[key] for key in given] for own in sentences], results["m2"])
    shared = {
        "edits": results["edits_from"],
        **{key: settings[key] for key in ("method", "budget", "seed", "whole", "keep_spacing")},
        "nrefs": max(len(own["references"] or ()) for own in sentences),
        "data": data[:8],
        "version": settings["iaeval_captum"],
    }
    return {
        name: signature(
            {"metric": name}
            | {
                key: value
                for key, value in own["signature"].items()
                if key not in ("name", "metric")
            }
            | ({"id": own["identity"][:8]} if own.get("identity") else {})
            | shared
        )
        for name, own in results["metrics"].items()
    }


def signature(fields: Mapping[str, Any]) -> str:
    texts = (("no", "yes")[v] if isinstance(v, bool) else v for v in fields.values())
    return "|".join(f"{key}:{text}" for key, text in zip(fields, texts, strict=True))


class Job:
    """Saved results, with each system's records and sentences in the order of the sources."""

    def __init__(self, results: Results) -> None:
        self.results = read_gec(results)
        self.records: dict[str, list[Saved]] = {name: [] for name in self.results["systems"]}
        for saved in self.results["sentences"]:
            self.records[saved["system"]].append(saved)
        self.first = next(iter(self.records.values()))
        self.sources: list[str] = [saved["source"] for saved in self.first]
        self.has_references = self.results["labels_from"] == "references"

    def metric(self, name: str | None) -> str:
        """`name`, which may be left out where there is one metric."""
        known = list(self.results["metrics"])
        if name is None and len(known) == 1:
            return known[0]
        if name is None or name not in known:
            raise InputError(
                f"The results have the metrics {', '.join(known)}. Choose with --metric."
            )
        return name

    @cached_property
    def sentences(self) -> dict[str, list[Sentence]]:
        return {name: list(map(sentence_of, own)) for name, own in self.records.items()}

    @cached_property
    def graders(self) -> list[Grader]:
        blocks = self.results["m2"] or self._blocks_of_version_1()
        return [
            Grader(
                source,
                Block(tokens, {name: [M2Edit(*e) for e in own] for name, own in edits.items()}),
            )
            for source, (tokens, edits) in zip(self.sources, blocks, strict=True)
        ]

    def _blocks_of_version_1(self) -> list[Block]:
        """It kept only the references' texts, so their edits are found again."""
        references = list(zip(*(saved["references"] or () for saved in self.first), strict=True))
        extractor = "errant" if references and self.results["edits_from"] == "errant" else None
        return from_texts(
            "", self.sources, {"": self.sources}, references, extractor, True
        ).blocks()
