"""How one sentence's saved values are shown, in the terminal and on the page alike."""

from itertools import combinations
from math import floor, log10
from typing import Any, NamedTuple

from iaeval_captum.gec.attribution.coalitions import Z95

RAISES, LOWERS = (64, 160, 216), (240, 132, 60)
METHODS = {"shapley": "exact", "sampling": "sampled", "add": "add", "sub": "sub"}


class Value(NamedTuple):
    """An edit's value as text, the margin of its 95% interval, and its shade."""

    text: str
    margin: str
    colour: str


def shade(strength: float) -> str:
    """From orange at -1 through white to blue at 1. Dark text can be read on all of them."""
    mixed = (255 + (part - 255) * min(abs(strength), 1) for part in (LOWERS, RAISES)[strength > 0])
    return "#" + "".join(f"{round(part):02x}" for part in mixed)


def number(value: float, scale: float, sign: str = "+") -> str:
    """`value` with the decimals that suit numbers as large as `scale`."""
    if not value:
        return "0"
    magnitude = floor(log10(abs(scale) or abs(value)))
    if not -5 <= magnitude < 9:
        return f"{value:{sign}.3g}"
    return f"{value:{sign}.{max(3 - magnitude, 2 if magnitude < 4 else 0)}f}"


def is_unread(result: dict[str, Any], edit: int) -> bool:
    """Whether an edit is past the cut and its value is only zero, rounding or sampling noise."""
    scores = max(abs(result["source_score"]), abs(result["correction_score"]))
    noise = max(1e-5 * scores, Z95 * result["standard_errors"][edit])
    return result["past_cut"][edit] and abs(result["attributions"][edit]) <= noise


def values(result: dict[str, Any]) -> list[Value]:
    scale = _scale(result)
    shown = []
    for edit, value in enumerate(result["attributions"]):
        error = result["standard_errors"][edit]
        margin = f"±{number(Z95 * error, scale, '')}" if error else ""
        if is_unread(result, edit):
            shown.append(Value("not read", "", "#dddddd"))
        elif result["past_cut"][edit]:
            shown.append(Value(f"{number(value, scale)}, partly read", margin, "#dddddd"))
        else:
            shown.append(Value(number(value, scale), margin, shade(value and value / scale)))
    return shown


def delta(result: dict[str, Any]) -> str:
    return number(result["delta"], _scale(result))


def scores(result: dict[str, Any]) -> str:
    """The two scores, and how their difference was shared out."""
    pair = result["source_score"], result["correction_score"]
    before, after = (number(score, _scale(result), "") for score in pair)
    how = f" ({METHODS[result['method']]}, from {result['calls']:,} variants)"
    if parts := result.get("sentences"):
        how = f", summed over {len(parts):,} sentences{how}"
    return f"{before} → {after}{how if result['attributions'] else ''}"


def change(edit: dict[str, Any]) -> str:
    return f"[{edit['original']} → {edit['correction']}]"


def strongest_pairs(sentence: dict[str, Any], result: dict[str, Any], most: int = 3) -> list[str]:
    """The largest interactions, where there are any, as lines of text."""
    matrix, edits = result["interactions"] or [], sentence["edits"]
    scale = _scale(result)
    pairs = [(i, j) for i, j in combinations(range(len(matrix)), 2) if matrix[i][j]]
    lines = []
    for i, j in sorted(pairs, key=lambda pair: -abs(matrix[pair[0]][pair[1]]))[:most]:
        error = result["interaction_errors"][i][j]
        margin = f" ±{number(Z95 * error, scale, '')}" if error else ""
        together = f"{change(edits[i])} with {change(edits[j])}"
        lines.append(f"{number(matrix[i][j], scale)}{margin} for {together}")
    return lines


def _scale(result: dict[str, Any]) -> float:
    return max(map(abs, result["attributions"]), default=0.0)
