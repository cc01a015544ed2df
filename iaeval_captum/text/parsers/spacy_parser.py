"""Trees from a spaCy pipeline."""

from collections.abc import Sequence

from iaeval_captum.errors import InputError, loading, loading_extra
from iaeval_captum.runtime.cache import key_of
from iaeval_captum.text.parsers.base import Parser, Tree, single_spaced, symbol

DEFAULT_MODELS = {"en": "en_core_web_sm", "zh": "zh_core_web_sm"}

# spaCy's parser reads none of these components' output.
UNUSED = (
    "attribute_ruler",
    "entity_linker",
    "entity_ruler",
    "lemmatizer",
    "morphologizer",
    "ner",
    "senter",
    "spancat",
    "tagger",
    "textcat",
    "textcat_multilabel",
    "trainable_lemmatizer",
)


class SpacyParser(Parser):
    """The pipeline with the name or path `model`, or the language's default if that is empty."""

    def __init__(self, model: str, language: str) -> None:
        model = model or DEFAULT_MODELS.get(language, "")
        if not model:
            raise InputError(
                f"There is no default spaCy model for language {language!r}. "
                "Name one with `--parser spacy:NAME_OR_PATH`."
            )
        with loading_extra("spaCy", "spacy"):
            import spacy
        advice = f"If it is one of spaCy's own, run `python -m spacy download {model}`."
        with loading(f"the spaCy model {model}", advice):
            self._nlp = nlp = spacy.load(model, exclude=UNUSED)
        if not any("token.dep" in nlp.get_pipe_meta(name).assigns for name in nlp.pipe_names):
            raise InputError(
                f"The spaCy pipeline {model} has no dependency parser. "
                "Name one that has, such as `--parser spacy:en_core_web_sm`."
            )
        self.name = "spacy {} {lang}_{name} {version}".format(spacy.__version__, **nlp.meta)

    def identity(self) -> str:
        weights = self._nlp.to_bytes(exclude=["vocab"])
        return key_of(self.name, weights).hex()

    def parse(self, texts: Sequence[str]) -> list[Tree]:
        return [
            tuple(symbol(word.dep_, word.head.i - word.i) for word in document)
            for document in self._nlp.pipe(map(single_spaced, texts), batch_size=128)
        ]
