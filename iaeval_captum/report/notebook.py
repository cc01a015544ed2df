"""Results that show as tables in Jupyter."""

from typing import Any

from iaeval_captum.report.comparison import comparison_sections
from iaeval_captum.report.page import notebook_html
from iaeval_captum.report.study import study_tables
from iaeval_captum.report.verdict import sentences


class Results(dict[str, Any]):
    """The content of a run's or a comparison's `results.json`."""

    def _repr_html_(self) -> str:
        if "runs" in self:
            return notebook_html([t for own in comparison_sections(self) for t in own.tables])
        legend = "† marks a figure that a control also reaches."
        return notebook_html(study_tables(self), [*sentences(self), legend])
