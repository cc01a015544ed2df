"""Each module's values on cases worked out by hand, through each of evaluate's calls."""

from math import sqrt

import evaluate
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import StaticEmbedding
from tokenizers import Tokenizer, models, pre_tokenizers

from iaeval_captum import load

TREES = {
    "dogs bark": [(2, "nsubj"), (0, "root")],
    "dogs bark loudly": [(2, "nsubj"), (0, "root"), (2, "advmod")],
    "feed cats": [(0, "root"), (1, "obj")],
}
TEXTS = list(TREES)


def both_or_length(sources, hypotheses):
    """One point a character, and 10 more for making both edits."""
    return [len(text) + 10 * (text == "he goes to school") for text in hypotheses]


def edit(start, end, original, correction):
    return {"start": start, "end": end, "original": original, "correction": correction}


CASES = {
    "sufficiency": (
        {"predictions": [[0.5, 0.5], [0.75, 0.25]], "references": [[1.0, 0.0], [0.0, 1.0]]},
        {
            "sufficiency": 50,
            "dis_euc": (0.5 + 0.75) * sqrt(2) / 2,
            "dis_euc_squared": (0.5 + 1.125) / 2,
            "dis_cos": 1 - (1 / sqrt(2) + 1 / sqrt(10)) / 2,
            "p_diff": (0.5 + 0.75) / 2,
        },
    ),
    # The three cuts give 100 - 50, 100 - 25 and 250 / 3 - 0.
    "completeness": (
        {"predictions": [[1, 1, 0, 0], [0, 0, 0, 1]], "references": [1, 0]},
        {"completeness": 250 / 3, "curve": [100, 100, 50, 0], "split": 3},
    ),
    # The first two texts are closest. Their top two are {0, 1} and {0, 2}; two ranks differ by 1.
    "stability": (
        {"scores": [[4.0, 3, 2, 1], [4.0, 2, 3, 1], [1.0, 2, 3, 4]], "texts": TEXTS},
        {"overlap": 50, "spearman": 1 - 6 * 2 / (4 * 15)},
    ),
    # The cosines are (2 / √6, 0) and (1, 0), and the distances (1, 2) and (0, 2).
    "plausibility": (
        {"texts": [TEXTS[0], TEXTS[2]], "evidence": [TEXTS[1:], [TEXTS[2], TEXTS[0]]]},
        {"cosine": (1 / sqrt(6) + 0.5) / 2, "levenshtein": (1.5 + 1) / 2},
    ),
    # Each edit gets its own characters and half of the 10.
    "edit_shapley": (
        {"sources": ["he go to schol", "fine"], "predictions": ["he goes to school", "fine"]},
        {"delta": [13, 0], "attributions": [[7, 6], []], "method": ["shapley", "shapley"]},
    ),
}


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    """An encoder that gives each word an axis of its own, and the trees above."""
    words = ["[UNK]", "dogs", "bark", "loudly", "feed", "cats"]
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    encoder = SentenceTransformer(modules=[StaticEmbedding(tokenizer, torch.eye(6))], device="cpu")
    lines = []
    for text, tree in TREES.items():
        for number, (word, (head, relation)) in enumerate(zip(text.split(), tree, strict=True), 1):
            lines.append(f"{number}\t{word}\t_\t_\t_\t_\t{head}\t{relation}\t_\t_")
        lines.append("")
    parser = tmp_path_factory.mktemp("parses") / "trees.conllu"
    parser.write_text("\n".join(lines) + "\n")
    sizes = {"top_k": 2, "pairs": 1}
    return {
        "encoder": encoder,
        "parser": parser,
        "language": "en",
        "metric": both_or_length,
    } | sizes


def tensor(rows):
    return rows if np.array(rows).dtype.kind == "U" else torch.tensor(rows)


def at_once(module, columns):
    return columns


def in_batches(module, columns):
    module.add_batch(**{name: rows[:1] for name, rows in columns.items()})
    return {name: rows[1:] for name, rows in columns.items()}


def one_by_one(module, columns):
    names = [{"predictions": "prediction", "references": "reference"}.get(n, n) for n in columns]
    for row in zip(*columns.values(), strict=True):
        module.add(**dict(zip(names, row, strict=True)))
    return {}


def check(result, expected):
    for key, value in expected.items():
        assert result[key] == (value if isinstance(value, list) else pytest.approx(value)), key


@pytest.mark.parametrize("combined", [False, True])
@pytest.mark.parametrize("feed", [at_once, in_batches, one_by_one])
@pytest.mark.parametrize("container", [list, np.array, tensor])
@pytest.mark.parametrize("name", CASES)
def test_gives_the_values_worked_out_by_hand(name, container, feed, combined, options):
    columns, expected = CASES[name]
    module = evaluate.combine([load(name)]) if combined else load(name)
    rest = feed(module, {column: container(rows) for column, rows in columns.items()})
    check(module.compute(**rest, **options), expected)


def test_combined_modules_take_their_own_columns(options):
    names = ["completeness", "stability"]
    columns = CASES["completeness"][0] | CASES["stability"][0]
    result = evaluate.combine([load(name) for name in names]).compute(**columns, **options)
    expected = CASES["completeness"][1] | CASES["stability"][1]
    assert result.keys() == expected.keys()
    check(result, expected)


def test_plausibility_picks_the_top_evidence_from_scores(options):
    result = load("plausibility").compute(
        scores=[[0, 2, 1], [1, 0, 2]], texts=[TEXTS[0], TEXTS[2]], train_texts=TEXTS, **options
    )
    check(result, CASES["plausibility"][1])


def test_options_given_to_load_are_defaults(options):
    module, columns = load("stability", **options), CASES["stability"][0]
    assert module.compute(**columns)["overlap"] == 50
    assert module.compute(**columns, top_k=3)["overlap"] == 100


def test_edits_are_plain_dicts():
    result = load("edit_shapley").compute(**CASES["edit_shapley"][0], metric=both_or_length)
    first, second = result["edits"][0]
    assert first.items() >= edit(1, 2, "go", "goes").items()
    assert second.items() >= edit(3, 4, "schol", "school").items()


def test_edit_shapley_keeps_scores_in_the_given_cache(tmp_path):
    class Length:
        texts = 0

        def identity(self):
            return "length"

        def score(self, sources, hypotheses):
            self.texts += len(hypotheses)
            return list(map(len, hypotheses))

    first, again = Length(), Length()
    for metric in first, again:
        load("edit_shapley").compute(**CASES["edit_shapley"][0], metric=metric, cache=tmp_path)
    assert first.texts and not again.texts


@pytest.mark.parametrize("reference", ["he goes", ["he went", "he goes"]])
def test_references_reach_a_metric_that_needs_them(reference):
    def exact(sources, hypotheses, references):
        return [float(text in own) for text, own in zip(hypotheses, references, strict=True)]

    module = evaluate.combine([load("edit_shapley")])
    module.add(sources="he go", prediction="he goes", reference=reference)
    assert module.compute(metric=exact)["attributions"] == [[1]]


@given(st.lists(st.lists(st.integers(0, 2), min_size=4, max_size=4), min_size=2), st.data())
def test_the_cut_into_batches_does_not_matter(rows, data):
    labels, cut = np.array(rows), data.draw(st.integers(1, len(rows) - 1))
    module = load("completeness")
    whole = module.compute(predictions=labels[:, 1:], references=labels[:, 0])
    for part in np.split(labels, [cut]):
        module.add_batch(predictions=part[:, 1:], references=part[:, 0])
    assert len(module) == len(rows)
    assert module.compute() == whole


def test_an_essay_is_scored_by_sentence_unless_it_is_asked_for_whole():
    module = load("edit_shapley", metric=lambda _, texts: [len(text) ** 2 for text in texts])
    essay = {"sources": ["He go. She go."], "predictions": ["He goes. She goes."]}
    split, whole = module.compute(**essay), module.compute(**essay, whole=True)
    assert (split["delta"], whole["delta"]) == ([8**2 - 6**2 + 9**2 - 7**2], [18**2 - 14**2])
    assert "2 sentences" in split["sums_to"][0]
