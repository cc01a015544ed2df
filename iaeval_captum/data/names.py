"""The names that columns usually have."""

import re

# Of two names in different groups, the earlier wins.
LABELS = (
    ("goldlabel",),
    ("label",),
    ("labels",),
    ("class", "category", "target", "sentiment", "polarity", "isduplicate", "y", "标签"),
)
SINGLES = ("text", "sentence", "review", "texta", "content", "tweet", "comment", "文本")
PAIRS = (
    ("texta", "textb"),
    ("text1", "text2"),
    ("text", "textpair"),
    ("sentence1", "sentence2"),
    ("sentencea", "sentenceb"),
    ("question1", "question2"),
    ("question", "sentence"),
    ("premise", "hypothesis"),
    ("document", "query"),
)
# Files of single texts often have these columns, and leave them empty.
OPTIONAL = ("textb", "textpair")
USUAL = frozenset(SINGLES).union(*PAIRS, *LABELS)

_ID = re.compile(r"(?i:(.*[\W_])?(q|u|gu|uu)?(id|idx|index)\d?|unnamed: \d+|#|)|.*[a-z]I[Dd]")


def name_key(name: str) -> str:
    """`Gold Label` and `gold_label` are one name."""
    return re.sub(r"[\s_-]", "", name.casefold())


def is_id_name(name: str) -> bool:
    return _ID.fullmatch(name) is not None or name.startswith("__index_level_")
