"""`verify` and `ensemble`, against the same fine-tunes made by hand."""

import pytest
from small_models import word_tokenizer

from iaeval_captum import InputError, KernelInfluence, Retrainer, explain_predictions
from iaeval_captum.measures.faithfulness import stratified_subsets
from iaeval_captum.models.trained import TrainedModel

TEXT = "the film was good"


@pytest.fixture(scope="module")
def own(case, tmp_path_factory):
    """A model that `Retrainer` trained, which therefore knows its base and its recipe."""
    data, folder = case("class"), tmp_path_factory.mktemp("fitted")
    recipe = {"epochs": 8, "learning_rate": 4e-3, "batch_size": 8, "seed": 5, "workers": 1}
    retrainer = Retrainer(data.base, data.records, **recipe)
    trained = TrainedModel(retrainer.fit(), word_tokenizer(), 128, data.records)
    trained.model.save_pretrained(folder)
    data.tokenizer.save_pretrained(folder)
    return retrainer, trained, data.options | {"model": folder, "workers": 1}


def test_verifying_follows_the_recipe_that_the_model_was_saved_with(own):
    retrainer, trained, options = own
    results = explain_predictions(TEXT, verify=True, k=10, words=0, **options)
    (found,) = results["predictions"]
    check, evidence = found["verification"], [example["index"] for example in found["for"]]
    assert check["retrained"] == pytest.approx(found["output"], abs=1e-2)
    test = trained.predicted([{"text": TEXT}])
    without = retrainer.outputs([evidence], test, without=True).item()
    assert check["fall"] == pytest.approx(found["output"] - without, abs=1e-2)
    assert "for 8 epochs, in batches of 8" in " ".join(results["notes"])
    assert f"moves by {-check['fall']:+.3g}" in results._repr_html_()


def test_random_removals_have_the_labels_of_the_evidence(own, monkeypatch):
    _, trained, options = own
    asked, outputs = [], Retrainer.outputs
    monkeypatch.setattr(
        Retrainer, "outputs", lambda r, s, *a, **k: asked.extend(s) or outputs(r, s, *a, **k)
    )
    explain_predictions(TEXT, verify=True, k=25, words=0, **options)
    nothing, evidence, *controls = asked
    assert nothing == [] and len({tuple(sorted(rows)) for rows in asked}) == len(asked)
    for control in controls:
        assert sorted(trained.labels[control]) == sorted(trained.labels[evidence])


def test_an_ensemble_is_models_trained_on_halves_as_checkpoints(own, tmp_path):
    retrainer, trained, options = own
    for number, half in enumerate(stratified_subsets(trained.labels, 2)):
        retrainer.fit(half).save_pretrained(tmp_path / str(number))
    influence = KernelInfluence(trained.model, trained.train_dataset, tmp_path)
    expected = influence.influence(trained.dataset(trained.predicted([{"text": TEXT}])), k=5)
    (found,) = explain_predictions(TEXT, ensemble=2, **options)["predictions"]
    assert [example["index"] for example in found["for"]] == expected.indices[0].tolist()
    scores = [example["score"] for example in found["for"]]
    assert scores == pytest.approx(expected.influence_scores[0].tolist(), rel=1e-2)


def test_a_model_of_unknown_recipe_is_not_retrained(case):
    data = case("class")
    with pytest.raises(InputError, match="full_epochs=, full_learning_rate= and full_batch_size="):
        explain_predictions(TEXT, ensemble=2, base=data.base, **data.options)
