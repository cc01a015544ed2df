"""The evidence for and against predictions, as one call."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from iaeval_captum.data import Records, read_records
from iaeval_captum.data.cells import label_key, listed
from iaeval_captum.data.records import GENERATED
from iaeval_captum.errors import InputError, as_list, check_count
from iaeval_captum.explain.display import Explanations, explanations_html
from iaeval_captum.explain.inputs import Inputs
from iaeval_captum.explain.removal import verified
from iaeval_captum.explain.scoring import Registered
from iaeval_captum.explain.words import token_parts, word_scores
from iaeval_captum.measures.faithfulness import stratified_subsets
from iaeval_captum.measures.ranking import top_k
from iaeval_captum.models.tasks import IGNORED, Example, Record
from iaeval_captum.models.trained import TrainedModel, reads_texts
from iaeval_captum.outputs import claim_file, write_text
from iaeval_captum.retraining.assembly import Models
from iaeval_captum.runtime.progress import progress

FORMAT, VERSION = "iaeval-explain", 1


def explain_predictions(
    texts: Any = None,
    *,
    test: Any = None,
    train: Any = None,
    method: str | type = "kernel",
    k: int = 5,
    target: Any = None,
    words: int = 20,
    ensemble: int | None = None,
    verify: bool = False,
    html: str | PathLike[str] | None = None,
    overwrite: bool = False,
    show_progress: bool = True,
    **options: Any,
) -> Explanations:
    """Find the training examples for and against what a model predicts.

    Args:
        texts: A text, or a list of texts, pairs or records. They need no labels.
        test: Instead of `texts`: a file, a `datasets.Dataset` or a `DataFrame`.
        train: The same, or `(texts, labels)`, or a list of records. By default the sample corpus.
        method: An influence class, or a registered method as `NAME` or `NAME:KEY=VALUE`.
        k: The most examples on each side.
        target: The label, word or part of the completion to explain, where a row has no `target`.
        words: For how many predictions, from the first, each word's part of a score is given.
        ensemble: Train this many models on random halves of the data, and combine their scores.
        verify: Retrain without each prediction's `for` examples, and without random ones.
        html: A file to write a page to. It is replaced only with `overwrite`.
        options: `model`, `base` and the other keywords of `Inputs`.
    """
    if (texts is None) == (test is None):
        raise InputError("Give either the texts to explain, or a file of them as --test.")
    check_count("k", k)
    check_count("--words", words, least=0)
    scorer = Registered(method)
    if ensemble is not None:
        check_count("--ensemble", ensemble)
        if not scorer.takes("checkpoints"):
            raise InputError(f"--ensemble needs a method with checkpoints, not {scorer.name}.")
    if html is not None and Path(html).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--html must name a .html file, not {html}.")
    inputs = Inputs(train, options, retrains=verify or ensemble is not None)
    queries = _read_queries(texts, test, target, inputs.train)
    models = inputs.models(queries)
    if not reads_texts(inputs.task):
        _check_method(scorer, models, inputs.train.records[:2])
    page = claim_file(html, overwrite, "--html") if html else None

    trained = models.trained(inputs.options.seed, show_progress)
    tests = trained.predicted(queries.records, queries.where)
    predictions = _predictions(inputs, trained, queries, tests)
    extra: dict[str, Any] = {
        n: value
        for n, value in options.items()
        if n in ("workers", "scheduler") and scorer.takes(n)
    }
    if verify or ensemble:
        seed, strata = (trained.recipe or {}).get("seed", inputs.options.seed), trained.strata()
        retrainer = models.start.retrainer(seed)
    if ensemble:
        halves = stratified_subsets(strata, ensemble, seed=inputs.options.seed)
        extra["checkpoints"] = retrainer.fit_each(halves, show_progress)
        extra["checkpoints_load_func"] = _load_member
    influence = scorer.build(trained, **extra)
    rows = scorer.explain(trained, tests, show_progress, influence)
    for prediction, scores in zip(predictions, rows, strict=True):
        prediction["for"] = _side(inputs, scores, k, supports=True)
        prediction["against"] = _side(inputs, scores, k, supports=False)
    is_flat = np.ndim(tests[0]["input_ids"][0]) == 0  # a multiple choice has several sequences
    if hasattr(influence, "token_scores") and trained.tokenizer.is_fast and is_flat:
        _add_words(predictions[:words], tests, trained, influence, show_progress)
    if verify:
        evidence = [[example["index"] for example in found["for"]] for found in predictions]
        checks = verified(retrainer, tests, evidence, strata, show_progress)
        for prediction, check in zip(predictions, checks, strict=True):
            prediction["verification"] = check

    results = Explanations(format=FORMAT, version=VERSION, method=scorer.name, ensemble=ensemble)
    results.update(inputs.describe(trained), explains=trained.task.explains)
    results["predictions"] = predictions
    if page:
        write_text(page, explanations_html(results))
    return results


def _check_method(scorer: Registered, models: Models, records: Sequence[Record]) -> None:
    """Let a method that cannot score this task say so before any model is trained."""
    own = models.given or models.start
    model = models.given.model if models.given else models.start.untrained()
    scorer.build(TrainedModel(model, own.tokenizer, own.max_length, records, task=own.task))


def _read_queries(texts: Any, test: Any, target: Any, train: Records) -> Records:
    if test is None:
        rows = [texts] if isinstance(texts, str | dict) else as_list(texts, "texts")
        queries = read_records(rows, train.kind, like=train, name="texts")
    else:
        queries = read_records(test, train.kind, like=train, name="test")
    if target is not None:
        if train.kind in ("class", "labels"):
            spellings = (enumerate(map(label_key, names)) for names in (train.names, train.values))
            numbers = {key: number for pairs in spellings for number, key in pairs}
            if (number := numbers.get(label_key(str(target)))) is None:
                raise InputError(f"--target {target!r} is not among {listed(train.names)}.")
            target = number
        for record in queries.records:
            record.setdefault("target", target)
    return queries


def _predictions(
    inputs: Inputs, trained: TrainedModel, queries: Records, tests: Sequence[Example]
) -> list[dict[str, Any]]:
    """What the model says of each query, and which number of it is explained."""
    names, kind, records = inputs.train.names, trained.task.data, queries.records
    chances: Any = trained.probabilities(tests) if kind in ("class", "labels", "number") else None
    predictions = []
    for row, output in enumerate(trained.outputs(tests).tolist()):
        test, found = tests[row], inputs.shown(records[row], names)
        explained = predicted = trained.describe(test)
        probabilities = None
        if kind in ("class", "labels"):
            probabilities = dict(zip(names, chances[row].tolist(), strict=True))
            own = chances[row].argmax() if kind == "class" else list(chances[row] > 0.5)
            predicted = inputs.spelled(own, names)
            explained = names[test["labels"] if kind == "class" else np.argmax(test["labels"])]
        elif kind == "number":
            predicted, explained = chances[row].squeeze().tolist(), trained.task.explains
        elif kind == "tags":
            explained = f"{' '.join(_tagged_words(trained, records[row], test))}: {predicted}"
        elif kind in GENERATED and _is_open(records[row]):
            if records[row].get("target") is not None:
                (whole,) = trained.predicted([records[row] | {"target": None}])
                predicted = trained.describe(whole)
            found["text"].append(predicted)
        found |= {"predicted": predicted, "probabilities": probabilities}
        predictions.append(found | {"explained": explained, "output": output})
    return predictions


def _is_open(record: Record) -> bool:
    """Whether the model writes the completion."""
    if "messages" in record:
        return record["messages"][-1]["role"] != "assistant"
    return "completion" not in record and "text" not in record


def _tagged_words(trained: TrainedModel, record: Record, test: Example) -> list[str]:
    places = zip(trained.word_indices(record), test["labels"], strict=True)
    return [record["tokens"][word] for word, tag in places if tag != IGNORED]


def _load_member(model: Any, member: Any) -> None:
    model.load_state_dict(member.state_dict())


def _side(inputs: Inputs, scores: np.ndarray, k: int, supports: bool) -> list[dict[str, Any]]:
    """The strongest examples whose score has this side's sign."""
    indices, values = top_k(torch.tensor(scores[None], dtype=torch.float64), k, supports)
    return [
        inputs.example(index, inputs.train.names) | {"score": score}
        for index, score in zip(indices[0].tolist(), values[0].tolist(), strict=True)
        if (score > 0 if supports else score < 0)
    ]


def _add_words(
    predictions: Sequence[dict[str, Any]],
    tests: Sequence[Example],
    trained: TrainedModel,
    influence: Any,
    show: bool,
) -> None:
    """Give each example `words` and `test_words`: the parts of its score in the two texts."""

    def gathered(texts: list[str], example: Example, parts: Any) -> list[dict[str, Any]]:
        return word_scores(trained.tokenizer, texts, *token_parts(trained.task, example, parts))

    with progress("Words of predictions", len(predictions), show) as advance:
        for prediction, test in zip(predictions, tests, strict=False):
            shown = prediction["for"] + prediction["against"]
            pairs = influence.token_scores(trained.dataset([test]), [e["index"] for e in shown])
            for found, (own, other) in zip(shown, pairs, strict=True):
                found["words"] = gathered(found["text"], trained.train_dataset[found["index"]], own)
                found["test_words"] = gathered(prediction["text"], test, other)
            advance(1)
