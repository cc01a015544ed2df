"""Corrections as plain text, as M2 for scorers, and as JSON Lines with their values."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, NamedTuple

from iaeval_captum.gec.edits import Sentence
from iaeval_captum.gec.files.layouts import ESSAY_HEADER
from iaeval_captum.gec.files.m2 import Block, M2Edit
from iaeval_captum.gec.report.values import is_unread
from iaeval_captum.gec.saved import Job, Results, Saved
from iaeval_captum.outputs import claim_folder, digest, write_results, write_text

FORMAT = "iaeval-edits"
VERSION = 1

_REFERENCES = "references"
_NO_EDIT = M2Edit(-1, -1, "-NONE-", "noop")


class Correction(NamedTuple):
    """A sentence, and what its line of JSON says about its `edits` and anything else."""

    sentence: Sentence
    details: dict[str, Any]


def export_edits(
    results: Results, out: str | PathLike[str] | None = None, overwrite: bool = False
) -> dict[str, Any]:
    """Write each system's corrections as `NAME.txt`, `NAME.m2` and `NAME.jsonl`.

    Args:
        results: What `run_gec` returned, or the folder that it wrote.
        out: By default a folder under `iaeval-results`. It also gets `references.m2`.
    """
    job = Job(results)
    systems = {
        name: [
            Correction(sentence, {"edits": valued_edits(saved)})
            for sentence, saved in zip(job.sentences[name], records, strict=True)
        ]
        for name, records in job.records.items()
    }
    return write_folder(
        job, "export", {"signatures": job.results["signatures"]}, systems, out, overwrite
    )


def valued_edits(saved: Saved) -> list[dict[str, Any]]:
    """Each edit with its label and, under each metric that read it, its value."""
    return [
        edit
        | {
            "label": saved["labels"] and saved["labels"][place],
            "values": {
                metric: None
                if is_unread(own, place)
                else {
                    "attribution": own["attributions"][place],
                    "normalised": own["normalised"][place],
                    "standard_error": own["standard_errors"][place],
                }
                for metric, own in saved["metrics"].items()
            },
        }
        for place, edit in enumerate(saved["edits"])
    ]


def write_folder(
    job: Job,
    command: str,
    summary: dict[str, Any],
    systems: Mapping[str, Sequence[Correction]],
    out: str | PathLike[str] | None,
    overwrite: bool,
) -> dict[str, Any]:
    """Write the corrections, and `summary` as `results.json`, which is returned with its folder."""
    files = {}
    for stem, corrections in zip(_stems(systems), systems.values(), strict=True):
        pairs = zip(job.graders, corrections, strict=True)
        files[f"{stem}.txt"] = _text(job, [own.sentence.correction for own in corrections])
        files[f"{stem}.m2"] = _m2(Block(g.block.tokens, {"0": g.of(c.sentence)}) for g, c in pairs)
        files[f"{stem}.jsonl"] = _jsonl(job, corrections)
    if job.has_references:
        files[f"{_REFERENCES}.m2"] = _m2(grader.block for grader in job.graders)
    inputs = digest(job.results["inputs"], command, summary)
    saved = {
        "format": FORMAT,
        "version": VERSION,
        "inputs": inputs,
        **summary,
        "files": list(files),
    }
    folder = claim_folder(out, command, inputs, overwrite, files)
    for name, text in files.items():
        write_text(folder / name, text)
    write_results(folder, saved)
    return saved | {"folder": str(folder)}


def _stems(names: Iterable[str]) -> list[str]:
    """File names that stay in the folder, and differ even where case does not count."""
    stems = [_REFERENCES]
    for name in names:
        stem = re.sub(r"[^\w.-]+", "-", name).strip(".-")[:60] or "system"
        while stem.lower() in map(str.lower, stems):
            stem += f"-{len(stems)}"
        stems.append(stem)
    return stems[1:]


def _text(job: Job, texts: Sequence[str]) -> str:
    """A line for each text, or MultiGEC's layout for essays."""
    if job.results["title"].endswith(".md") or any("\n" in text for text in texts):
        ids = (saved["id"] or saved["row"] for saved in job.first)
        return "\n".join(
            f"{ESSAY_HEADER}{key}\n{text}\n" for key, text in zip(ids, texts, strict=True)
        )
    return "".join(f"{text}\n" for text in texts)


def _m2(blocks: Iterable[Block]) -> str:
    lines = []
    for tokens, edits in blocks:
        lines.append("S " + " ".join(tokens))
        for annotator, own in edits.items():
            for start, end, text, kind in own or [_NO_EDIT]:
                # M2 has no escape for the bars that separate its fields.
                text = re.sub(r"(?<=\|\|)(?=\|)|^(?=\|)|(?<=\|)$", " ", text)
                fields = kind.replace("|", "/"), text, "REQUIRED", "-NONE-", annotator
                lines.append("|||".join([f"A {start} {end}", *fields]))
        lines.append("")
    return "\n".join(lines) + "\n"


def _jsonl(job: Job, corrections: Sequence[Correction]) -> str:
    records = (
        {"row": saved["row"], **({"id": saved["id"]} if saved["id"] else {})}
        | {"source": sentence.source, "correction": sentence.correction, **details}
        for saved, (sentence, details) in zip(job.first, corrections, strict=True)
    )
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
