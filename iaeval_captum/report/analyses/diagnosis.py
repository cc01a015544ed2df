"""The section on what decides RPS's ranking."""

from functools import partial
from typing import Any

from matplotlib.ticker import MaxNLocator

from iaeval_captum.report.charts import COLOURS, grid, image, styled
from iaeval_captum.report.measures import Measure, title
from iaeval_captum.report.method_tables import method_table
from iaeval_captum.report.tables import Section
from iaeval_captum.runtime.printable import printable


@styled
def _scales_chart(part: dict[str, Any]) -> str:
    factors = part["factors"]
    bars = [(f"Gradient in {title(name)}", own["gradient_shares"]) for name, own in factors.items()]
    bars.append(("Mean feature product", next(iter(factors.values()))["product_shares"]))
    figure, panels = grid(len(bars))
    used = [power for _, own in bars for power, n in zip(part["powers"], own, strict=True) if n]
    for panel, (heading, shares) in zip(panels, bars, strict=True):
        panel.bar(part["powers"], shares, color=COLOURS[0])
        panel.set(title=printable(heading), xlabel="Scale, as a power of ten", ylim=(0, 104))
        panel.set_xlim(min(used) - 1, max(used) + 1)
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    panels[0].set_ylabel("Training examples, %")
    return image(figure)


def diagnosis(part: dict[str, Any], results: dict[str, Any]) -> Section:
    factors = part["factors"]
    measures = [
        Measure(name, "diagnosis", f"Large gradient in {title(name)} %", 0, 1) for name in factors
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
        [("The scales of the two factors of RPS's scores.", partial(_scales_chart, part))],
    )
