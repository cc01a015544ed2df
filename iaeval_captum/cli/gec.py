"""`iaeval gec`."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from iaeval_captum.cli.common import (
    CacheFolder,
    Encoding,
    NoCache,
    OutFolder,
    Overwrite,
    Scheduler,
    Workers,
    option,
)
from iaeval_captum.errors import InputError
from iaeval_captum.gec.attribution import DEFAULT_BUDGET
from iaeval_captum.outputs import REPORT, RESULTS
from iaeval_captum.runtime.printable import printable

INPUT, ATTRIBUTION = "Input (with none, a small sample)", "Attribution"
File = Path | None
Files = list[Path] | None


class GecCommand(TyperCommand):
    """Lets one `--hypothesis` or `--reference` take several files, as a shell pattern gives."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spread: list[str] = []
        for word in args:
            if spread[-2:-1] in (["--hypothesis"], ["--reference"]) and not word.startswith("-"):
                spread.append(spread[-2])
            spread.append(word)
        return super().parse_args(ctx, spread)


def gec(
    pair: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SOURCE CORRECTION]",
            help="One sentence and its correction, each in quotes.",
            show_default=False,
        ),
    ] = None,
    source: Annotated[
        File, option(INPUT, "The texts before correction, or a table of pairs.")
    ] = None,
    hypotheses: Annotated[
        Files, option(INPUT, "Corrections of them: one file for each system.", "--hypothesis")
    ] = None,
    m2: Annotated[File, option(INPUT, "An M2 file. Each annotator is a system.")] = None,
    seeda: Annotated[File, option(INPUT, "SEEDA's EditEval_Step1 folder.")] = None,
    references: Annotated[
        Files, option(INPUT, "Reference corrections: one file for each.", "--reference")
    ] = None,
    reference_m2: Annotated[
        File, option(INPUT, "References as M2, and by default the sources.")
    ] = None,
    reference_texts: Annotated[
        list[str] | None,
        option(INPUT, "A reference for the one sentence. Repeatable.", "--reference-text"),
    ] = None,
    skip_bad_edits: Annotated[
        bool, option(INPUT, "Leave out M2 edits that cannot be applied.", "--skip-bad-edits")
    ] = False,
    source_column: Annotated[str | None, option(INPUT, "A table's column of sources.")] = None,
    hypothesis_column: Annotated[
        list[str] | None, option(INPUT, "A table's column of corrections. Repeatable.")
    ] = None,
    reference_column: Annotated[
        list[str] | None, option(INPUT, "A table's column of references. Repeatable.")
    ] = None,
    encoding: Encoding = None,
    keep_spacing: Annotated[
        bool, option(INPUT, "Do not give corrections the source's tokenisation.", "--keep-spacing")
    ] = False,
    metrics: Annotated[
        list[str] | None,
        option(ATTRIBUTION, "NAME or NAME:KEY=VALUE. Repeatable.", "--metric", default="ppl"),
    ] = None,
    extractor: Annotated[
        str | None, option(ATTRIBUTION, "NAME or NAME:KEY=VALUE.", default="levenshtein")
    ] = None,
    method: Annotated[
        str, option(ATTRIBUTION, "auto, shapley, sampling, add or sub.", default=True)
    ] = "auto",
    budget: Annotated[
        int, option(ATTRIBUTION, "Variants scored for each sentence.", default=True)
    ] = DEFAULT_BUDGET,
    seed: Annotated[int, option(ATTRIBUTION, "Chooses the sampled variants.", default=True)] = 0,
    interactions: Annotated[
        bool, option(ATTRIBUTION, "Also find what pairs of edits gain together.", "--interactions")
    ] = False,
    whole: Annotated[
        bool, option(ATTRIBUTION, "Score an essay as one text, not by sentence.", "--whole")
    ] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    cache: CacheFolder = None,
    no_cache: NoCache = False,
    out: OutFolder = None,
    overwrite: Overwrite = False,
) -> None:
    """Show which edits of a correction raised or lowered its score."""
    from rich.console import Console

    from iaeval_captum.gec.corpus import from_texts, read_corpus
    from iaeval_captum.gec.report.spreadsheet import EDITS
    from iaeval_captum.gec.report.terminal import notes, print_sentence, print_summary
    from iaeval_captum.gec.run import run_gec
    from iaeval_captum.report.terminal import print_notes

    has_files = any((source, hypotheses, m2, seeda, references, reference_m2))
    if pair:
        _check_pair(pair, has_files)
        targets = [[text] for text in reference_texts or []]
        systems = {"correction": pair[1:]}
        corpus = from_texts("one sentence", pair[:1], systems, targets, extractor, keep_spacing)
    elif reference_texts:
        raise InputError("--reference-text goes with one sentence. For files, use --reference.")
    else:
        corpus = read_corpus(
            source,
            hypotheses or (),
            m2=m2,
            seeda=seeda,
            references=references or (),
            reference_m2=reference_m2,
            extractor=extractor,
            skip_bad_edits=skip_bad_edits,
            keep_spacing=keep_spacing,
            encoding=encoding,
            source_column=source_column,
            hypothesis_column=hypothesis_column or (),
            reference_column=reference_column or (),
        )
    results = run_gec(
        corpus,
        metrics or "ppl",
        method,
        budget,
        seed,
        interactions=interactions,
        whole=whole,
        out=out,
        overwrite=overwrite,
        save=not pair or out is not None,
        cache=not no_cache and (cache or True),
        workers=workers,
        scheduler=scheduler,
    )
    console = Console()
    if not has_files or len(results["sentences"]) == 1:
        # The sample shows one correction in full: the first with an edit that is wrong.
        wrong = (own for own in results["sentences"] if not all(own["labels"] or []))
        print_sentence(next(wrong, results["sentences"][0]), console)
    if len(results["sentences"]) > 1:
        print_summary(results, console)
    console.print()
    print_notes(notes(results), console)
    if "folder" in results:
        report = Path(results["folder"], REPORT)
        typer.echo(printable(f"Wrote {report}, with {RESULTS} and {EDITS} beside it."))


def _check_pair(pair: list[str], has_files: bool) -> None:
    if has_files:
        raise InputError(f"{pair[0]!r} follows no option. Give one sentence or files, not both.")
    if len(pair) == 1 and os.path.isfile(pair[0]):  # noqa: PTH113 (a text may be too long for Path)
        raise InputError("This is a file. Give it as --source FILE, or --m2 FILE.")
    if len(pair) != 2:
        raise InputError(
            f"Give two texts, a sentence and its correction, each in quotes. There are {len(pair)}."
        )
    if any("\ud800" <= character <= "\udfff" for character in "".join(pair)):
        raise InputError("The texts are not UTF-8. Set the terminal's encoding to UTF-8.")
    if all(map(os.path.isfile, pair)):
        raise InputError("These are files. Give them as --source FILE --hypothesis FILE.")
