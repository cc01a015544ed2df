"""An evaluation's result folder, in which the analyses of runs with the same inputs add up."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

from iaeval_captum.errors import InputError
from iaeval_captum.outputs import (
    REPORT,
    RESULTS,
    claim_folder,
    read_results,
    write_results,
    write_text,
)
from iaeval_captum.report.exports import TABLE_FILES, write_tables
from iaeval_captum.report.study import study_html, study_tables
from iaeval_captum.report.verdict import sentences
from iaeval_captum.study.evaluations.base import Evaluation
from iaeval_captum.study.results import FORMAT, VERSION
from iaeval_captum.study.setup import Setup


class StudyFolder:
    """Making one checks, before the long work, that saving will lose nothing."""

    def __init__(
        self,
        out: str | PathLike[str] | None,
        inputs: str,
        overwrite: bool,
        setup: Setup,
        analyses: Sequence[Evaluation],
    ) -> None:
        self._inputs, self._setup, self._analyses = inputs, setup, analyses
        files = [name for analysis in analyses for name in analysis.files(setup)]
        self.path = claim_folder(out, "run", inputs, overwrite, [*TABLE_FILES, *files])
        kept = self._earlier()[0]
        for analysis in analyses:
            if not overwrite and analysis.name in kept:
                options = kept[analysis.name]["options"]
                if options != asdict(analysis):
                    raise InputError(
                        f"{self.path / RESULTS} holds the analysis {analysis.name} with other "
                        f"options, {options}. Choose another --out, or replace it with --overwrite."
                    )

    def _earlier(self) -> tuple[dict[str, Any], list[Path]]:
        """The saved analyses that still hold, and the files of those that do not."""
        with suppress(InputError):
            saved = read_results(self.path, FORMAT, VERSION)
            analyses = saved.get("analyses", {})
            if saved["inputs"] == self._inputs:
                return analyses, []
            names = {name for own in analyses.values() for name in own["files"]}
            return {}, [file for file in self.path.iterdir() if file.name in names]
        return {}, []

    def save(self, results: dict[str, Any]) -> dict[str, Any]:
        """Write every file, and return `results` with the earlier analyses added."""
        analyses, stale = self._earlier()
        results = results | {"inputs": self._inputs}
        exports: dict[str, str] = {}
        for analysis in self._analyses:
            summary, files = results["analyses"][analysis.name], analysis.files(self._setup)
            exports |= zip(files, analysis.export(self._setup, summary), strict=True)
            analyses[analysis.name] = summary | {"files": files}
        if analyses:
            results = results | {"analyses": analyses}
        results["verdict"]["summary"] = sentences(results)
        write_results(self.path, results)
        for file in stale:
            file.unlink()
        for name, text in exports.items():
            write_text(self.path / name, text)
        write_text(self.path / REPORT, study_html(results))
        write_tables(self.path, study_tables(results))
        return results
