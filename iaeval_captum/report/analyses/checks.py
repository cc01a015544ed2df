"""The checks whose section is one table of methods."""

from iaeval_captum.report.measures import Measure, title
from iaeval_captum.report.method_tables import Part, method_table
from iaeval_captum.report.tables import Section


def _section(
    heading: str, about: str, part: Part, *measures: Measure, findings: tuple[str, ...] = ()
) -> Section:
    tables = [method_table(heading, part, measures)] if part["methods"] else []
    skipped = (
        f"{heading} leaves out {title(name)}. {why}"
        for name, why in part.get("skipped", {}).items()
    )
    return Section(heading, about, tables, [*findings, *skipped])


def lds(part: Part, results: Part) -> Section:
    """Only results of format 1 hold this analysis."""
    options = part["options"]
    return _section(
        "Linear datamodeling score",
        f"For each seed, {options['models']:,} models are trained on a random "
        f"{options['fraction']:.0%} of the data each. Their class counts vary, so counting "
        "labels scores high here. A new run's faithfulness does not have that fault.",
        part,
        Measure("lds", "LDS", 1, 3, "How well summed scores rank those models' log-odds."),
    )


def mislabels(part: Part, results: Part) -> Section:
    return _section(
        "Planted wrong labels",
        f"A model is trained with {part['planted']:,} labels changed, and each method ranks the "
        "training examples by self influence. iaeval audit ranks by its suspicion score. The "
        "controls rank by training loss and by chance.",
        part,
        Measure("auc", "AUC", 1, 3, "How often a wrong label ranks above a right one."),
        Measure("detection_area", "Detection area", 1, 3, "The mean share found down the ranking."),
        Measure("found", "Found %", 1, 1, f"How many are in the top {part['planted']:,}."),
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
        "be those texts.",
        part,
        Measure("precision", "Average precision", 1, 3, "How well the ranking finds those texts."),
        findings=tuple(findings),
    )


def randomisation(part: Part, results: Part) -> Section:
    return _section(
        "Model randomisation",
        "Each method also explains a model with random weights. If its scores depend on what the "
        "model has learnt, the two differ. same_label shows how much labels alone keep alike.",
        part,
        Measure("correlation", "Spearman", 0, 3, "How alike the scores for the two models are."),
    )


def cardinality(part: Part, results: Part) -> Section:
    return _section(
        "Top-k cardinality",
        f"All test examples' top {part['options']['k']:,} are pooled. A low figure means the same "
        "evidence for everything. Chance scores high, so a high figure proves nothing alone.",
        part,
        Measure("cardinality", "Distinct %", 1, 1, "How much of the pool is distinct."),
    )


def same_class(part: Part, results: Part) -> Section:
    return _section(
        "Same-class rate",
        f"The classes of each test example's top {part['options']['k']:,} training examples.",
        part,
        Measure("predicted", "As predicted %", 1, 1, "How many are in its predicted class."),
        Measure("labelled", "As labelled %", 1, 1, "How many are in the class of its label."),
    )
