"""From `influence()`, the modules give the figures of `iaeval run`."""

import evaluate
import pytest
import torch
from small_models import BERT_TINY
from studies import QUICK, sample

from iaeval_captum import GradientSimilarity, Retrainer, load, run_study
from iaeval_captum.study.settings import REQUIREMENTS

TRAIN, TEST = sample("train", 40), sample("test", 4)
# With no cache, neither side can reuse what the other worked out.
SHARED = {key: QUICK[key] for key in ("base", "encoder", "parser", "workers", "pieces", "epochs")}
SHARED |= {"seed": 3, "seeds": 2, "pairs": 2, "spearman_sample": 20, "cache": False}
SHARED |= {"completeness_k": 4, "subsets": 4}
DATA = {"train_texts": TRAIN[0], "train_labels": TRAIN[1]}


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    retrainer = Retrainer(BERT_TINY, *TRAIN, epochs=4, learning_rate=5e-4, schedule="linear")
    model = retrainer.fit().cpu()

    def encoded(texts):
        return dict(retrainer.tokenizer(texts, padding=True, return_tensors="pt"))

    probabilities = model(**encoded(TEST[0])).logits.softmax(1)
    train = encoded(TRAIN[0]) | {"labels": torch.tensor(TRAIN[1])}
    rows = [{key: column[row] for key, column in train.items()} for row in range(len(TRAIN[0]))]
    scores = GradientSimilarity(model, rows).influence(
        encoded(TEST[0]) | {"labels": probabilities.argmax(1)}
    )
    results = run_study(
        train=TRAIN,
        test=TEST,
        model=model,
        methods={"mine": scores},
        filter=False,
        show_progress=False,
        out=tmp_path_factory.mktemp("run"),
        **SHARED,
    )
    figures = {key: figure["mean"] for key, figure in results["methods"]["mine"].items()}
    del figures["purity"]
    figures |= {end: results["methods"]["mine"]["lds"][end] for end in ("low", "high")}
    figures["ceiling"] = results["ceiling"]
    return model, probabilities, scores, figures


def check(result, figures):
    assert result.keys() == figures.keys()
    for key, value in figures.items():
        # Texts share batches with others there, which moves the last digits of float32.
        assert result[key] == pytest.approx(value, abs=1e-6), key


def test_one_call_gives_every_figure(case):
    model, _, scores, figures = case
    modules = evaluate.combine([load(name) for name in REQUIREMENTS])
    check(modules.compute(scores=scores, texts=TEST[0], model=model, **DATA, **SHARED), figures)


def test_batches_with_the_models_probabilities_give_them_too(case):
    _, probabilities, scores, figures = case
    modules = evaluate.combine([load(name, "scores") for name in REQUIREMENTS])
    for rows in (slice(0, 3), slice(3, 4)):
        modules.add_batch(scores=scores[rows], texts=TEST[0][rows], references=probabilities[rows])
    recipe = {"full_epochs": 4, "full_learning_rate": 5e-4, "full_batch_size": 16}
    check(modules.compute(**DATA, **SHARED, **recipe), figures)
