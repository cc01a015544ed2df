"""The names that columns usually have."""

import re

# Wherever names stand in groups, a name in an earlier group wins.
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
    ("query", "passage"),
    ("question", "passage"),
)
# Files of single texts often have these columns, and leave them empty.
OPTIONAL = ("textb", "textpair")

SCORES = (
    ("label",),
    ("labels",),
    ("score", "similarity", "similarityscore", "relatednessscore", "relevance"),
    ("rating", "stars", "target", "y"),
)
# A reranker reads the query first. Among classes, `document` and `query` are MNLI's pair.
SCORED_PAIRS = (
    *(pair for pair in PAIRS if pair != ("document", "query")),
    *(("query", name) for name in ("document", "doc", "text", "answer")),
    ("question", "answer"),
)

TOKENS = (("tokens", "words", "token", "word"), SINGLES)
SENTENCE_IDS = ("sentenceid", "sentid", "sentence#", "sentenceidx", "sentence")
TAGS = (
    ("nertags", "nertag", "ner"),
    ("tags", "tag", "labels", "label"),
    ("postags", "pos", "upos"),
)

MESSAGES = ("messages", "conversations", "conversation")
SOURCES = ("source", "src", "sourcetext")
PROMPTS = (
    ("prompt",),
    ("instruction",),
    ("question", "problem", "query"),
    ("input", "inputs", "inputtext", "document", "article", "dialogue"),
    SOURCES,
)
# The rest of a prompt, which follows an instruction.
CONTEXTS = ("input", "context")
COMPLETIONS = (
    ("completion",),
    (
        *("response", "answer", "solution", "output", "outputs", "outputtext"),
        *("summary", "highlights", "correction", "translation"),
    ),
    ("target", "targets", "tgt", "targettext"),
)

USUAL = frozenset(MESSAGES).union(
    *(*SCORED_PAIRS, *LABELS, *SCORES, *TOKENS, *TAGS[:2], *PROMPTS, *COMPLETIONS)
)

_ID = re.compile(r"(?i:(.*[\W_])?(q|u|gu|uu)?(id|idx|index)\d?|unnamed: \d+|#|)|.*[a-z]I[Dd]")


def name_key(name: str) -> str:
    """`Gold Label` and `gold_label` are one name."""
    return re.sub(r"[\s_-]", "", name.casefold())


def is_id_name(name: str) -> bool:
    return _ID.fullmatch(name) is not None or name.startswith("__index_level_")
