import random

import pytest
from small_models import BERT_TINY, random_classifier, word_tokenizer

from iaeval_captum import InputError, attribute_edits, plugins
from iaeval_captum.gec.metrics.base import Scorer

library = pytest.importorskip("gec_metrics.metrics")

SOURCES = ["He go to the school every days .", "She like a apples very much .", "It rain hard ."]
TEXTS = ["He goes to the school every day .", "She likes apples very much .", ""]
REFERENCES = [
    ["He goes to school every day .", "He went to the school every day ."],
    ["She likes an apple very much ."],
    ["It rains hard .", "It rained hard ."],
]


def scorer(spec):
    name, options = plugins.parse_spec(spec)
    return Scorer(plugins.gec_metric(name, **options), name)


@pytest.mark.parametrize(
    ("spec", "name", "config"),
    [
        ("gleu:n=2", "GLEU", {"n": 2}),
        ("green:beta=1", "GREEN", {"beta": 1}),
        ("errant", "ERRANT", {}),
        ("gec-metrics:metric=GLEUOfficial", "GLEUOfficial", {}),
    ],
)
def test_scores_equal_the_package_s_own_with_any_number_of_references(spec, name, config):
    metric = getattr(library, name)
    metric = metric(metric.Config(**config))
    expected = [
        metric.score_sentence([source], [text], [[reference] for reference in references])[0]
        for source, text, references in zip(SOURCES, TEXTS, REFERENCES, strict=True)
    ]
    adapted = scorer(spec)
    assert len(set(expected)) == 3
    assert adapted(SOURCES, TEXTS, REFERENCES).tolist() == pytest.approx(expected)
    assert adapted.needs_references and adapted.signature.items() >= config.items()


def test_a_square_table_of_references_is_read_by_sentence():
    references = [[TEXTS[0], "x"], [TEXTS[1], "y"]]
    assert scorer("green")(SOURCES[:2], TEXTS[:2], references).tolist() == [1, 1]


def test_a_source_free_metric_gets_no_sources():
    options = f"model_type={BERT_TINY},num_layers=2,rescale_with_baseline=false"
    adapted = scorer(f"gec-metrics:metric=bertscore,{options}")
    adapted.metric.metric.scorer._tokenizer.model_max_length = 512  # this model states none
    same, other = adapted(SOURCES[:2], TEXTS[:2], [[TEXTS[0]], [TEXTS[0]]])
    assert same == pytest.approx(1, abs=1e-5) and other < 0.9
    assert adapted.needs_references and not adapted.uses_source
    assert adapted.truncated(["", ""], ["a " * 510, "a " * 511]) == [False, True]


def test_a_reference_free_metric_needs_no_references_and_no_gpu(tmp_path):
    random_classifier("gpt2").save_pretrained(tmp_path)
    word_tokenizer(bos_token="[CLS]", eos_token="[SEP]").save_pretrained(tmp_path)
    adapted = scorer(f"gec-metrics:metric=scribendi,model={tmp_path}")
    assert not adapted.needs_references
    assert adapted(["a film"] * 2, ["a film", "the book was dull"]).tolist() == [0, -1]


def test_gleu_leaves_the_global_generator_alone_and_keeps_no_texts():
    adapted, state = scorer("gleu"), random.getstate()
    adapted(SOURCES, TEXTS, REFERENCES)
    assert random.getstate() == state
    assert not adapted.metric.metric.cache_ngram


def test_chinese_is_scored_by_character_and_never_as_one_word():
    source, text = "我很喜欢学习了中文。", "我很喜欢学习中文。"
    with pytest.raises(InputError, match="unit=char"):
        scorer("gleu")([source], [text], [[text]])
    assert scorer("gleu:unit=char")([source] * 2, [text, ""], [[text]] * 2).tolist() == [1, 0]


def test_only_the_edit_that_a_reference_has_raises_gleu():
    (result,) = attribute_edits(
        ["He go to school on foot every day ."],
        ["He goes to school on foot each day ."],
        "gleu",
        references=[["He goes to school on foot every day ."]],
    )
    assert result.attributions[0] > 0 > result.attributions[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("metric=llmkobayashi24openaisent", "no sentence score"),
        ("metric=gotoscorer,no_weight=false", "by its place in the corpus"),
        ("metric=impara", "built-in metric impara"),
        ("metric=blue", "Choose from scribendi, gleu"),
        ("metric=green,m=2", "Its options are n, beta, unit"),
        ("metric=green,unit=chars", "word or char"),
        ("metric=green,n=0", "n must be"),
    ],
)
def test_what_cannot_be_attributed_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        scorer(f"gec-metrics:{options}")
