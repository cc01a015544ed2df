"""A section for each analysis in an evaluation's results."""

from typing import Any

from iaeval_captum.report.analyses import checks
from iaeval_captum.report.analyses.diagnosis import diagnosis
from iaeval_captum.report.analyses.reduction import reduction
from iaeval_captum.report.analyses.suspects import suspects
from iaeval_captum.report.analyses.sweep import removal, sweep
from iaeval_captum.report.tables import Section

_SECTIONS = {
    section.__name__: section
    for section in (
        *(removal, reduction, sweep, diagnosis, suspects),
        *(checks.lds, checks.mislabels, checks.shortcut, checks.randomisation),
        *(checks.cardinality, checks.same_class),
    )
}


def sections(results: dict[str, Any]) -> list[Section]:
    """Each function takes its analysis's part of the results, and then the whole."""
    analyses = results.get("analyses", {})
    return [show(analyses[name], results) for name, show in _SECTIONS.items() if name in analyses]
