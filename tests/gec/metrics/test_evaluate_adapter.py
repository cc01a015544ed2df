import evaluate
import pytest

from iaeval_captum import InputError, plugins
from iaeval_captum.gec.metrics.base import Scorer

SCRIPT = """
import datasets
import evaluate

TEXT = datasets.Value("string")
TEXTS = datasets.Sequence(TEXT)
F = datasets.Features


class {name}(evaluate.Metric):
    def _info(self):
        return evaluate.MetricInfo(description="", citation="", features={features})

    def _compute(self, predictions, references=None, sources=None, scale=1):
        return {result}
"""
SOURCES, TEXTS, REFERENCES = ["s", "ss", "sss"], ["a", "bbb", "cc"], [["a", "bb"], ["b"], ["c"]]


@pytest.fixture
def module(tmp_path, monkeypatch):
    monkeypatch.setattr(evaluate.config, "HF_METRICS_CACHE", tmp_path / "cache")

    def write(features, result, name="Mine"):
        script = tmp_path / name.lower() / f"{name.lower()}.py"
        script.parent.mkdir()
        script.write_text(SCRIPT.format(name=name, features=features, result=result))
        return script

    return write


def scorer(path, **options):
    return Scorer(plugins.gec_metric("evaluate", path=path, **options))


def test_a_list_of_sentence_scores_is_taken_as_it_is(module):
    script = module("F(predictions=TEXT)", "{'n': [scale * len(p) for p in predictions]}")
    adapted = scorer(script.parent, scale=2)
    assert adapted(SOURCES, TEXTS).tolist() == [2, 6, 4]
    assert not adapted.needs_references and not adapted.uses_source
    assert adapted.signature["scale"] == 2
    assert scorer(evaluate.load(str(script)))(SOURCES[:1], TEXTS[:1]).tolist() == [1]


def test_a_corpus_score_is_computed_for_each_sentence_with_all_its_references(module):
    features = (
        "[F(sources=TEXT, predictions=TEXT, references=TEXT),"
        " F(sources=TEXT, predictions=TEXT, references=TEXTS)]"
    )
    result = "{'x': 0, 'y': sum(10 * len(s) + len(r) for s, r in zip(sources, references))}"
    script = module(features, result)
    adapted = scorer(script, key="y")
    assert adapted(SOURCES, TEXTS, REFERENCES).tolist() == [12, 21, 31]
    assert adapted.needs_references and adapted.uses_source
    with pytest.raises(InputError, match=r"gives x, y\. Choose one with key="):
        scorer(script)(SOURCES, TEXTS, REFERENCES)


def test_an_error_rate_is_negated_and_taken_against_the_best_reference(module):
    result = "sum(abs(len(p) - len(r)) for p, r in zip(predictions, references))"
    script = module("F(predictions=TEXT, references=TEXT)", result, "WER")
    assert scorer(script)(SOURCES, TEXTS, REFERENCES).tolist() == [0, -2, -1]
    assert scorer(script, higher_is_better=True)(SOURCES, TEXTS, REFERENCES).tolist() == [1, 2, 1]


def test_an_error_rate_of_another_name_is_not_taken_for_a_score(module):
    result = "sum(p != r for p, r in zip(predictions, references))"
    script = module("F(predictions=TEXT, references=TEXT)", result, "Mistakes")
    with pytest.raises(InputError, match="higher_is_better=false"):
        scorer(script)(SOURCES, TEXTS, REFERENCES)
    assert scorer(script, higher_is_better=False)(SOURCES, TEXTS, REFERENCES).tolist() == [
        0,
        -1,
        -1,
    ]


@pytest.mark.parametrize(
    ("features", "result", "message"),
    [
        ("F(predictions=datasets.Value('int32'))", "0", "must take texts"),
        ("F(predictions=TEXT)", "{'precisions': [1, 2, 3, 4]}", "one number a sentence"),
        ("F(predictions=TEXT)", "{'hash': 'abc'}", "one number a sentence"),
        ("F(predictions=TEXT)", "1 / 0", "mine failed .* 'a': ZeroDivisionError"),
    ],
)
def test_a_module_that_cannot_score_sentences_is_named(module, features, result, message):
    with pytest.raises(InputError, match=message):
        scorer(module(features, result))(SOURCES, TEXTS)


def test_code_from_the_hub_runs_only_on_request(monkeypatch):
    monkeypatch.setattr(evaluate, "load", lambda *args, **options: pytest.fail("It was loaded."))
    with pytest.raises(InputError, match="trust_remote_code=true"):
        scorer("chrf")
