"""The sections that repeat a measure at several sizes: sweeps and removal."""

from iaeval_captum.measures.verdict import under_test
from iaeval_captum.report.charts import Chart, Line, completeness_chart, method_lines, series
from iaeval_captum.report.measures import BY_KEY, Measure
from iaeval_captum.report.method_tables import Part, size_table
from iaeval_captum.report.tables import Section

_SWEPT = {
    "sufficiency": "sufficiency_k",
    "completeness": "completeness_k",
    "overlap": "top_k",
    "cosine": "top_k",
    "levenshtein": "top_k",
}
_REMOVAL = (
    Measure("fall", "Fall in the output", 1, 3, "How far the explained number falls."),
    Measure("flipped", "Flipped %", 1, 1, "How often the prediction changes."),
)


def _size_chart(measure: Measure, steps: list[Part], x_label: str) -> Chart:
    curves = {
        name: {
            end: [step["methods"][name][measure.key][end] for step in steps]
            for end in ("mean", "low", "high")
        }
        for name in steps[0]["methods"]
    }
    sizes = [f"{step['size']:,}" for step in steps]
    return Chart(measure.label, x_label, sizes, method_lines(curves, list(curves)))


def _curves(steps: list[Part], method: str) -> list[Line]:
    return [
        Line(f"subsets of {step['size']:,}", series(place), {"mean": curve["mean"]})
        for place, step in enumerate(steps)
        for curve in [step["methods"][method]["curve"]]
    ]


def sweep(part: Part, results: Part) -> Section:
    swept = {
        BY_KEY[key]: part[size]
        for key, size in _SWEPT.items()
        if part[size] and key in part[size][0]["comparisons"]
    }
    charts = [_size_chart(measure, steps, "Evidence size") for measure, steps in swept.items()]
    if steps := part["completeness_k"]:
        charts += [completeness_chart(name, _curves(steps, name)) for name in under_test(results)]
    return Section(
        "Evidence size",
        "The requirements again, with more or less evidence. A conclusion that holds at one size "
        "alone is weak. Larger subsets also get more training steps.",
        [size_table(f"{own.label} by evidence size", steps, own) for own, steps in swept.items()],
        charts=charts,
    )


def removal(part: Part, results: Part) -> Section:
    steps = part["k"]
    measures = [measure for measure in _REMOVAL if measure.key in steps[0]["comparisons"]]
    return Section(
        "Removal",
        f"For each of {part['options']['tests']:,} test examples, the model is trained again "
        "without a method's top training examples, with all else as it was. If they caused the "
        f"prediction, its {results['task']['explains']} should fall. Columns are how many go.",
        [
            size_table(f"{measure.label} by examples removed", steps, measure)
            for measure in measures
        ],
        charts=[_size_chart(measure, steps, "Examples removed") for measure in measures],
    )
