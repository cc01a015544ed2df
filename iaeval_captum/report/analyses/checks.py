"""The checks whose section is one table of methods."""

from typing import Any

from iaeval_captum.report.measures import BY_LOSS, Measure, title
from iaeval_captum.report.method_tables import method_table
from iaeval_captum.report.tables import Section

Part = dict[str, Any]


def _section(
    heading: str,
    about: str,
    part: Part,
    columns: dict[str, tuple[str, int, int]],
    findings: tuple[str, ...] = (),
    against: str = "same_label",
) -> Section:
    """`columns` has each key's heading, direction and digits."""
    measures = [Measure(key, heading, *rest) for key, rest in columns.items()]
    tables = [method_table(heading, part, measures, against)] if part["methods"] else []
    skipped = (
        f"{heading} leaves out {title(name)}. {why}"
        for name, why in part.get("skipped", {}).items()
    )
    return Section(heading, about, tables, [*findings, *skipped])


def lds(part: Part, results: Part) -> Section:
    options = part["options"]
    return _section(
        "Linear datamodeling score",
        f"For each seed, {options['models']:,} models are trained on a random "
        f"{options['fraction']:.0%} of the data each. The score is how well the sum of a subset's "
        "scores ranks their log-odds for the prediction, as Spearman's correlation.",
        part,
        {"lds": ("LDS", 1, 3)},
    )


def mislabels(part: Part, results: Part) -> Section:
    return _section(
        "Planted wrong labels",
        f"A model is trained with {part['planted']:,} labels changed, and each method ranks the "
        "training examples by self influence. AUC is the ROC curve's area, and the detection area "
        "lies under the share found as the ranking is read down. Found % is the share among the "
        f"top {part['planted']:,}. iaeval audit ranks by its suspicion score, and colours "
        f"compare with ranking by {BY_LOSS}.",
        part,
        {
            "auc": ("AUC", 1, 3),
            "detection_area": ("Detection area", 1, 3),
            "found": ("Found %", 1, 1),
        },
        against=BY_LOSS,
    )


def shortcut(part: Part, results: Part) -> Section:
    options, findings = part["options"], []
    if "misled" in part:
        findings.append(
            f"“{options['word']}” turns the prediction to {options['label']} for "
            f"{part['misled']:.1f}% of {part['tests']:,} test examples of other classes."
        )
        if part["misled"] < 10:
            findings.append(
                "The model has hardly learnt the shortcut, so there is little to detect. Try a "
                "higher shortcut:fraction, or more --full-epochs."
            )
    return _section(
        "Planted shortcut",
        f"A model is trained with “{options['word']}” before {options['fraction']:.0%} of the "
        f"texts labelled {options['label']}. Where that word then misleads it, the evidence should "
        "be those texts. The figure is the average precision of finding them.",
        part,
        {"precision": ("Average precision", 1, 3)},
        tuple(findings),
    )


def randomisation(part: Part, results: Part) -> Section:
    return _section(
        "Model randomisation",
        "The correlation of each method's scores with those that it gives for a model with random "
        "weights. Near 0, the scores depend on what the model has learnt. same_label shows how "
        "much labels alone give.",
        part,
        {"correlation": ("Spearman", 0, 3)},
    )


def cardinality(part: Part, results: Part) -> Section:
    return _section(
        "Top-k cardinality",
        f"The share of all test examples' top {part['options']['k']:,} that is distinct. A low "
        "figure means the same evidence for everything. Chance scores high, so a high figure "
        "proves nothing alone.",
        part,
        {"cardinality": ("Distinct %", 1, 1)},
    )


def same_class(part: Part, results: Part) -> Section:
    return _section(
        "Same-class rate",
        f"The share of each test example's top {part['options']['k']:,} that is in its predicted "
        "class, and in the class of its label.",
        part,
        {"predicted": ("As predicted %", 1, 1), "labelled": ("As labelled %", 1, 1)},
    )
