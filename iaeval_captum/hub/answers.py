"""An app's result as HTML, with its meaning in words."""

from dataclasses import asdict
from typing import Any

from jinja2 import Environment, PackageLoader

TEMPLATES = Environment(loader=PackageLoader("iaeval_captum.hub"), autoescape=True)


def _render(macro: str, *arguments: Any) -> str:
    return str(getattr(TEMPLATES.get_template("answers.html").module, macro)(*arguments))


def refusal(message: str) -> str:
    return _render("refusal", message)


def figures(name: str, result: dict[str, Any]) -> str:
    return _render(name, result)


def edits(result: Any) -> str:
    """An `Attribution`: the sentence with its edits shaded, and which mattered most."""
    from iaeval_captum.gec.report.values import number, shade

    scale = max(map(abs, result.attributions), default=0)
    shown: list[dict[str, Any]] = [
        asdict(edit)
        | {"value": value, "text": number(value, scale), "colour": shade(value and value / scale)}
        for edit, value in zip(result.edits, result.attributions, strict=True)
    ]
    largest = max(shown, key=lambda edit: abs(edit["value"]), default=None)
    parts = [
        shown[part] if isinstance(part, int) else part for part in result.game.sentence.segments()
    ]
    key = {"raises": shade(0.7), "lowers": shade(-0.7)}
    return _render(
        "edits",
        parts,
        largest,
        f"{result.sums_to}, {number(result.delta, scale)}",
        result.method,
        key,
    )
