import json
from pathlib import Path

import numpy as np
import pytest
import torch
from captum.influence import SimilarityInfluence, TracInCPFast
from small_models import BERT_TINY
from studies import QUICK, sample
from torch.utils.data import DataLoader, TensorDataset
from transformers import AutoTokenizer

from iaeval_captum import FeatureSimilarity, InputError, Retrainer, run_study
from iaeval_captum.data import read_records
from iaeval_captum.measures.sufficiency import sufficiency
from iaeval_captum.study.selection import choose

TRAIN, TEST = sample("train", 120), sample("test", 12)
KEYS = {
    *("sufficiency", "dis_euc", "dis_euc_squared", "dis_cos", "p_diff"),
    *("completeness", "curve", "split", "overlap", "spearman", "cosine", "levenshtein", "purity"),
    "lds",
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def study(**options):
    return run_study(**{"train": TRAIN, "test": TEST} | QUICK | options)


@pytest.fixture(scope="module")
def model():
    return Retrainer(BERT_TINY, *TRAIN, epochs=4, learning_rate=5e-4).fit()


def encode(texts, labels):
    batch = AutoTokenizer.from_pretrained(BERT_TINY)(texts, padding=True, return_tensors="pt")
    return batch["input_ids"], batch["attention_mask"], torch.tensor(labels)


class Logits(torch.nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, ids, mask=None):
        return self.inner(ids, ids != 0 if mask is None else mask).logits


def test_a_study_measures_everything_and_saves_it():
    results = study(seeds=2)
    assert list(results["methods"]) == [
        *("kernel", "fs", "gs", "rps"),
        *("random", "same_label", "signed_tfidf"),
    ]
    for figures in results["methods"].values():
        assert set(figures) == KEYS
        for figure in figures.values():
            assert np.all(np.less_equal(figure["low"], figure["mean"]))
            assert np.all(np.less_equal(figure["mean"], figure["high"]))
    assert results["methods"]["same_label"]["purity"]["mean"] == 100
    assert results["settings"]["top_k"] == 12
    assert results["scaled_down"]["top_k"] == 1000
    assert results["plan"]["small_fine_tunes"] == 5 + 2 * 4 * 7 * (1 + 3)
    assert results["plan"]["full_models"] == 2 + 4 * 2
    folder = Path(results.pop("folder"))
    assert json.loads((folder / "results.json").read_text()) == results
    assert "Verdict" in (folder / "report.html").read_text(encoding="utf-8")


def test_sufficiency_is_that_of_the_public_parts_used_by_hand(model):
    results = study(model=model, methods=["fs"], requirements=["sufficiency"], filter=False)
    rows = results["test_examples"]["rows"]
    texts = [TEST[0][row] for row in rows]
    batch = encode(texts, [0] * len(rows))
    top = FeatureSimilarity(model, TensorDataset(*encode(*TRAIN))).influence(batch, k=12).indices
    retrainer = Retrainer(BERT_TINY, *TRAIN, epochs=2, learning_rate=3e-4, new_head=True)
    with torch.no_grad():
        full = model(*batch[:2]).logits.softmax(1)
    expected = sufficiency(retrainer.predict_paired(top, texts), full)
    found = {key: results["methods"]["fs"][key]["mean"] for key in expected}
    assert found == pytest.approx(expected, abs=1e-5)


def test_objects_functions_and_matrices_are_judged_like_names(model, tmp_path):
    data = TensorDataset(*encode(*TRAIN))
    ours = FeatureSimilarity(model, data)
    wrapped = Logits(model).train()
    methods = {
        "fs": "fs",
        "ours": ours,
        "wrapped": FeatureSimilarity(wrapped, data),
        "captum": SimilarityInfluence(
            wrapped, "inner.bert.pooler", TensorDataset(data.tensors[0]), str(tmp_path),
            batch_size=60,
            similarity_metric=lambda a, b: torch.cosine_similarity(a[:, None], b[None], dim=2),
        ),
        "function": lambda texts, labels: ours.influence(encode(texts, labels)),
        "matrix": ours.influence(encode(*TEST)),
    }  # fmt: skip
    results = study(
        model=model, methods=methods, requirements=["stability", "plausibility"], train_size=100
    )
    for name in methods:
        for key in ("spearman", "overlap", "cosine", "levenshtein"):
            expected = results["methods"]["fs"][key]["mean"]
            assert results["methods"][name][key]["mean"] == pytest.approx(expected, abs=1e-3), name
    assert model.training
    model.eval()


def test_captums_tracin_explains_the_prediction_and_leaves_the_model_alone(model):
    def load(target, checkpoint):
        target.inner.classifier.weight.data.zero_()
        return 1.0

    before = model.classifier.weight.clone()
    data = TensorDataset(*encode(*TRAIN))
    loss = torch.nn.CrossEntropyLoss(reduction="sum")
    tracin = TracInCPFast(Logits(model), model.classifier, data, ["a"], load, loss, batch_size=60)
    results = study(model=model, methods={"tracin": tracin}, requirements=["stability"])
    assert results["methods"]["tracin"]["purity"]["mean"] == 100
    assert torch.equal(model.classifier.weight, before)

    tracin.train_dataloader = DataLoader(data, 60, shuffle=True)
    with pytest.raises(InputError, match="shuffles"):
        study(model=model, methods={"tracin": tracin})


def test_a_method_gets_the_same_figures_beside_other_methods(model):
    options = {"model": model, "requirements": ["completeness"], "test_size": 2}
    alone, beside = study(methods=["gs"], **options), study(methods=["fs", "gs"], **options)
    assert alone["folder"] != beside["folder"]
    for name, figures in alone["methods"].items():
        assert figures["curve"] == beside["methods"][name]["curve"]


def test_a_checkpoint_with_no_tokenizer_uses_that_of_its_base(model, tmp_path):
    model.save_pretrained(tmp_path / "saved")
    results = study(model=tmp_path / "saved", requirements=["stability"])
    assert "holds no tokenizer" in " ".join(results["notes"])


def test_shared_and_cut_texts_are_counted():
    test = [*TRAIN[0][:3], "a very long text " * 20], [0, 1, 0, 1]
    results = study(test=test, requirements=["stability"], filter=False, max_length=64)
    assert results["data"]["test"]["also_in_train"] == 3
    assert results["data"]["test"]["truncated"] == 1


def test_the_filter_drops_what_nearly_untrained_models_get_right():
    texts, labels = ["good", "bad"] * 100, np.array([1, 0] * 100)
    retrainer = Retrainer(BERT_TINY, texts, labels, learning_rate=1e-3)
    test = read_records((["good", "bad"] * 2, [1, 0, 0, 1]), "class")
    selection = choose(test, None, retrainer, 200, seed=0)
    assert (selection.rows.tolist(), selection.simple) == ([2, 3], 2)
    with pytest.raises(InputError, match="filter"):
        choose(test, 3, retrainer, 200, seed=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test": None}, "both train= and test="),
        ({"dataset": "lcqmc", "train": None, "test": None}, "LCQMC is not public"),
        ({"sedes": 3}, "no setting 'sedes'"),
        ({"seeds": 0}, "seeds= must"),
        ({"requirements": ["speed"]}, "Requirements are"),
        ({"test_size": 13}, "has 12 examples"),
        ({"train_size": 121}, "has 120 examples"),
        ({"paper": True}, "allow at most"),
        ({"methods": ["fz"]}, "fz"),
        ({"methods": ["rps:l2=-1"]}, "l2 must be above 0"),
        ({"methods": ["random"]}, "is a control"),
        ({"methods": {"mine": np.zeros((120, 12))}}, "12 test examples and 120 training"),
        ({"methods": {"mine": print}}, "model="),
        ({"model": BERT_TINY, "base": "other"}, "fine-tuned"),
        ({"subsets": 3}, "at least 4"),
        ({"repeats": 1}, "at least 2"),
        ({"parser": "missing.conllu"}, "missing.conllu"),
        ({"test": (["Not parsed.", "Nor this."], [0, 1]), "test_size": 2}, "no parse for 2"),
    ],
)
def test_bad_input_is_refused_before_any_work(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        study(**options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("train", "test", "options"),
    [
        ("mnli/train.jsonl", "mnli/dev.jsonl", {"classes": 3, "language": "en"}),
        ("chnsenticorp/train.tsv", "chnsenticorp/dev.tsv", {"classes": 2, "language": "zh"}),
    ],
)
def test_pairs_three_classes_and_chinese_finish(data_dir, train, test, options):
    files = {"train": data_dir / train, "test": data_dir / test}
    small = {"train_size": 60, "test_size": 2, "max_length": 32, "filter": False, "epochs": 1}
    results = study(**files, **small, language=None, parser="spacy", methods=["rps"])
    assert results["settings"]["language"] == options["language"]
    assert len(results["data"]["classes"]) == options["classes"]
    assert set(results["methods"]["rps"]) == KEYS
    assert results["methods"]["rps"]["levenshtein"]["mean"] > 0
