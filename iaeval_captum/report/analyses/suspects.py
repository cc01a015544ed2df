"""The section on the most suspicious training labels."""

from typing import Any

from iaeval_captum.report.tables import Cell, Row, Section, Table
from iaeval_captum.runtime.printable import shortened

_LONGEST = 400


def suspects(part: dict[str, Any], results: dict[str, Any]) -> Section:
    rows = [
        Row(
            [str(example["row"])],
            [
                Cell(shortened(example["text"], _LONGEST)),
                Cell(example["label"]),
                Cell(f"{example['suspicion']:z.2f}", numbers=(example["suspicion"],)),
            ],
        )
        for example in part["examples"]
    ]
    return Section(
        "Suspicious training labels",
        "The labels to review first, by their mean suspicion over the seeds. Rows count from 0. "
        "A hard example with the right label can also rank high.",
        [Table("Suspicious training labels", ["Row", "Text", "Label", "Suspicion"], rows)],
    )
