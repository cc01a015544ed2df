"""What each app asks for, and its answer. Visitors cannot name a model, a path or a plugin."""

import re
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from typing import Any, NamedTuple

from iaeval_captum.errors import InputError
from iaeval_captum.hub import answers
from iaeval_captum.hub.fields import Field, column, lines, paragraphs, rows, table
from iaeval_captum.modules import load

GEC_BUDGET = 64
_MOST_GEC_CHARACTERS = 1500


class Demo(NamedTuple):
    title: str
    purpose: str
    fields: list[Field]


_SCORES = (
    "Type a line for each test example, with the method's score for each training example. You "
    "can paste from a spreadsheet."
)
_PROBABILITIES = "Type a line for each test example, with class probabilities that sum to 1."
_TEXTS = "Type one English text on each line."

DEMOS = {
    "edit_shapley": Demo(
        "Edits",
        "Which edits made a sentence better, and which made it worse? GPT-2 judges how fluent the "
        "English is, and the change is shared among the edits.",
        [
            Field(
                "sources",
                "Sentence",
                "Type the sentence, or a paragraph, as it was written.",
                "She go to school every days.",
                str,
                _MOST_GEC_CHARACTERS,
            ),
            Field(
                "predictions",
                "Correction",
                "Type all of it again, corrected.",
                "She goes to school every day.",
                str,
                _MOST_GEC_CHARACTERS,
            ),
        ],
    ),
    "faithfulness": Demo(
        "Faithfulness",
        "Do a method's scores predict what happens when the model is trained again on a subset of "
        "the training examples?",
        [
            Field("scores", "Influence scores", _SCORES, "4 2 1 -3\n-1 0 5 2\n1 3 -2 0", table),
            Field(
                "subsets",
                "Subsets",
                "Type a line for each of at least four retrained models, with the numbers of its "
                "training examples, counted from 0.",
                "0 1\n0 2\n0 3\n1 2\n1 3\n2 3",
                rows,
            ),
            Field(
                "outputs",
                "Retrained outputs",
                "Type a line for each test example, with each retrained model's output for it, "
                "such as the log-odds of the explained class.",
                "2.1 1.8 0.2 1.1 -0.6 -0.4\n-0.9 1.2 0.4 1.0 0.1 2.2\n1.5 0.1 0.3 0.6 0.9 -1.0",
                table,
            ),
        ],
    ),
    "sufficiency": Demo(
        "Sufficiency",
        "Does a model trained only on the top-ranked training examples predict what the full "
        "model does?",
        [
            Field(
                "predictions",
                "Evidence model's probabilities",
                _PROBABILITIES,
                "0.6 0.4\n0.7 0.3",
                table,
            ),
            Field(
                "references",
                "Full model's probabilities",
                _PROBABILITIES,
                "0.9 0.1\n0.2 0.8",
                table,
            ),
        ],
    ),
    "completeness": Demo(
        "Completeness",
        "Does support for a prediction end somewhere down the ranking of training examples?",
        [
            Field(
                "predictions",
                "Subset models' classes",
                "Type a line for each test example, with the class number that each subset's "
                "model predicts, from the top of the ranking down.",
                "1 1 0 0\n0 0 0 1",
                table,
            ),
            Field(
                "references",
                "Full model's class",
                "Type one class number on each line, for each test example.",
                "1\n0",
                column,
            ),
        ],
    ),
    "stability": Demo(
        "Stability",
        "Do similar test examples get similar evidence?",
        [
            Field("scores", "Influence scores", _SCORES, "4 3 2 1\n4 2 3 1\n1 2 3 4", table),
            Field(
                "texts",
                "Test texts",
                _TEXTS,
                "The film is good.\nThe movie is good.\nMy train was late.",
                lines,
            ),
        ],
    ),
    "plausibility": Demo(
        "Plausibility",
        "Does the evidence resemble the test example, in meaning and in grammar?",
        [
            Field("texts", "Test texts", _TEXTS, "The film is good.", lines),
            Field(
                "evidence",
                "Evidence",
                "Type one training text on each line. A blank line starts the next test text's.",
                "The movie is great.\nI liked it.",
                paragraphs,
            ),
        ],
    ),
}


@cache
def _options(name: str) -> dict[str, Any]:
    """The models, loaded once."""
    if name == "edit_shapley":
        from iaeval_captum.plugins import gec_metric

        return {"metric": gec_metric("ppl"), "budget": GEC_BUDGET}
    if name not in ("stability", "plausibility"):
        return {}
    from sentence_transformers import SentenceTransformer

    from iaeval_captum.study.similarity import default_encoder
    from iaeval_captum.text.parsers import load_parser

    encoder = SentenceTransformer(default_encoder("en"), trust_remote_code=False)
    options = {"language": "en", "cache": False, "encoder": encoder}
    if name == "plausibility":
        options["parser"] = load_parser("spacy" if find_spec("en_core_web_sm") else "stanza", "en")
    return options


def _in_the_page_s_words(message: str, fields: Sequence[Field]) -> str:
    """Turn a module's `predictions[0]` into its box's label and line, and add that box's hint."""
    named = []

    def label(match: re.Match[str]) -> str:
        named.append(next(field for field in fields if field.keyword == match[1]))
        places = (int(place) + 1 for place in re.findall(r"\d+", match[0]))
        where = "".join(
            f", {unit} {n}," for unit, n in zip(("line", "number"), places, strict=False)
        )
        return f"“{named[-1].label}”{where.replace(',,', ',')}"

    keywords = "|".join(field.keyword for field in fields)
    message = re.sub(rf"\b({keywords})(?:\[[\d, ]+\])*(?= (?:has|is|must|needs)\b)", label, message)
    if named:
        return f"{message} {named[0].hint}"
    return f"{' and '.join(field.label for field in fields)}: {message}"


def answer(name: str, boxes: Sequence[str]) -> str:
    """The result for what is in each box, as HTML."""
    fields = DEMOS[name].fields
    given = {field.keyword: field.read(text) for field, text in zip(fields, boxes, strict=True)}
    if name == "edit_shapley":
        from iaeval_captum.gec.attribute import attribute_edits

        (result,) = attribute_edits([given["sources"]], [given["predictions"]], **_options(name))
        return answers.edits(result)
    module = load(name, subsets=given.pop("subsets", None))
    try:
        module.add_batch(**given)  # refuses bad input before a model loads
    except InputError as error:
        raise InputError(_in_the_page_s_words(str(error), fields)) from error
    options = _options(name)
    try:
        return answers.figures(name, module.compute(**options))
    except InputError as error:
        raise InputError(_in_the_page_s_words(str(error), fields)) from error
