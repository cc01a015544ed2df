"""The section on what decides RPS's ranking."""

from typing import Any

from iaeval_captum.report.charts import Chart, Line, series
from iaeval_captum.report.measures import Measure, title
from iaeval_captum.report.method_tables import method_table
from iaeval_captum.report.tables import Section


def _scales_chart(part: dict[str, Any]) -> Chart:
    factors = part["factors"]
    shares = {f"Gradient in {title(name)}": own["gradient_shares"] for name, own in factors.items()}
    shares["Mean feature product"] = next(iter(factors.values()))["product_shares"]
    lines = [Line(name, series(n), {"mean": own}) for n, (name, own) in enumerate(shares.items())]
    powers = [str(power) for power in part["powers"]]
    return Chart("Training examples at each scale, %", "Power of ten", powers, lines, True)


def diagnosis(part: dict[str, Any], results: dict[str, Any]) -> Section:
    factors = part["factors"]
    meaning = "How much of the evidence has a large gradient."
    measures = [
        Measure(name, f"Large gradient in {title(name)} %", 0, 1, meaning) for name in factors
    ]
    return Section(
        "RPS diagnosis",
        "An RPS score is a training example's gradient, which ignores the test example, times the "
        "product of their features. Where the gradient varies far more, the same examples win for "
        f"every test. The table has the share of each top {results['settings']['top_k']:,} that is "
        "among the tenth of examples with the largest gradients. Chance gives 10%.",
        [method_table("RPS diagnosis", part, measures)],
        [
            f"In {title(name)}, the middle 90% of gradients span {own['gradient_spread']:.1f} "
            f"powers of ten, and of mean feature products {own['product_spread']:.1f}. The full "
            f"model disputes {own['disputed_large']:.1f}% of the labels with large gradients, and "
            f"{own['disputed_all']:.1f}% of all."
            for name, own in factors.items()
        ],
        [_scales_chart(part)],
    )
