"""Users' text, made safe to print."""

import re
from collections.abc import Iterable

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

#: What a file needs for its layout, or for right-to-left text, and a terminal takes no harm from.
LAYOUT = "\t\n\r\u2028\u2029\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"


def printable(text: str, keep: str = "") -> str:
    """Spell out the characters that a terminal would obey instead of showing, or cannot show."""
    return _CONTROLS.sub(
        lambda match: match[0] if match[0] in keep else ascii(match[0])[1:-1], text
    )


def shortened(parts: Iterable[str], most: int) -> str:
    """A text or a pair as one string, with at most `most` characters of each part."""
    return " | ".join(part if len(part) <= most else part[: most - 1] + "…" for part in parts)
