"""ERRANT's edits and error types, for English."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from iaeval_captum.errors import InputError, loading, loading_extra
from iaeval_captum.gec.edits import Change, Sentence, from_alignment
from iaeval_captum.gec.extractors.base import stripped_pairs
from iaeval_captum.gec.tokens import Span, is_tokenised, tokenise, words

_Text = tuple[str, tuple[Span, ...]]
_PAIRS_AT_ONCE = 1000
# ERRANT's alignment takes up to cubic time in the number of tokens.
MAX_TOKENS = 500


class ErrantExtractor:
    """Runs ERRANT over the spaCy pipeline `model`, which loads on first use.

    `tokenise=True` always uses spaCy's tokens, and `False` always splits at whitespace. The
    default uses spaCy's for a source whose punctuation is attached to its words.
    """

    name = "errant"

    def __init__(self, model: str = "en_core_web_sm", tokenise: bool | None = None) -> None:
        if tokenise not in (None, True, False):
            raise InputError(f"tokenise must be true, false or none, not {tokenise!r}.")
        self.model = model
        self.tokenise = tokenise

    def extract(self, sources: Sequence[str], corrections: Sequence[str]) -> list[Sentence]:
        pairs = stripped_pairs(sources, corrections)
        cut = [self._tokens(*pair) for pair in pairs]
        sentences = []
        for start in range(0, len(cut), _PAIRS_AT_ONCE):
            sentences += self._extract(cut[start : start + _PAIRS_AT_ONCE])
        return sentences

    @cached_property
    def _annotator(self) -> Any:
        with loading_extra("ERRANT", "errant"):
            import errant
            import spacy
        with loading(
            f"the spaCy model {self.model!r}, which ERRANT needs",
            f"Install it with: python -m spacy download {self.model}",
        ):
            nlp = spacy.load(self.model, disable=["ner"])
        if nlp.lang != "en" or not {"tagger", "parser", "lemmatizer"} <= set(nlp.pipe_names):
            raise InputError(
                "ERRANT needs an English spaCy model with a tagger, a parser and a lemmatizer, "
                f"such as en_core_web_sm. {self.model!r} is not one."
            )
        return errant.load("en", nlp)

    def _extract(self, cut: Sequence[tuple[_Text, _Text]]) -> list[Sentence]:
        annotator = self._annotator
        from spacy.tokens import Doc

        changed = list(dict.fromkeys(text for old, new in cut if old != new for text in (old, new)))
        docs = (Doc(annotator.nlp.vocab, [text[a:b] for a, b in spans]) for text, spans in changed)
        parsed = dict(zip(changed, annotator.nlp.pipe(docs, batch_size=64), strict=True))
        sentences = []
        for old, new in cut:
            edits = annotator.annotate(parsed[old], parsed[new]) if old != new else []
            changes = [Change(e.o_start, e.o_end, e.c_start, e.c_end, e.type) for e in edits]
            sentences.append(from_alignment(old[0], new[0], old[1], new[1], changes))
        return sentences

    def _tokens(self, source: str, correction: str) -> tuple[_Text, _Text]:
        if self.tokenise is None and is_tokenised(source):
            old, new = tokenise(source, correction)
        else:
            split = words if self.tokenise is False else self._spacy_tokens
            old, new = split(source), split(correction)
        if source != correction and (size := max(len(old), len(new))) > MAX_TOKENS:
            raise InputError(
                f"The pair that starts {source[:40]!r} has {size} tokens, and ERRANT takes up to "
                f"{MAX_TOKENS}. Split it into sentences, or use the levenshtein extractor."
            )
        return (source, tuple(old)), (correction, tuple(new))

    def _spacy_tokens(self, text: str) -> list[Span]:
        doc = self._annotator.nlp.make_doc(text)
        return [(token.idx, token.idx + len(token)) for token in doc if not token.is_space]
