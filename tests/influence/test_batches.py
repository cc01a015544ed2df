"""Every form of data gives the same scores, in dataset order."""

import pytest
import torch
from datasets import Dataset, DatasetDict
from influence.oracles import WHOLE_MODEL, assert_close, gradient_cosines, problem, sentences
from small_models import random_classifier, word_tokenizer
from torch import nn
from torch.utils import data as torch_data
from torch.utils.data import DataLoader, TensorDataset
from transformers import DataCollatorWithPadding

from iaeval_captum import FeatureSimilarity, GradientSimilarity, InputError

MODEL, TABLE = random_classifier(classes=3), sentences(9, pairs=True)
BARE = TABLE.remove_columns(["text", "idx"])
COLLATE = DataCollatorWithPadding(word_tokenizer())
PADDED = COLLATE(list(BARE))
INPUTS = {key: value for key, value in PADDED.items() if key != "labels"}


class Stream(torch_data.IterableDataset):
    def __init__(self, data):
        self.data = data

    def __iter__(self):
        return iter(self.data)


@pytest.fixture(scope="module")
def expected():
    return gradient_cosines(MODEL, TABLE, TABLE)


TEXT_FORMS = {
    "table": lambda: TABLE,
    "torch format": lambda: TABLE.with_format("torch"),
    "numpy columns": lambda: TABLE.with_format("numpy", columns=BARE.column_names),
    "labels column": lambda: TABLE.rename_column("label", "labels"),
    "padded table": lambda: sentences(9, pairs=True, padding="max_length", max_length=30),
    "reordered table": lambda: TABLE.select(range(8, -1, -1)).sort("idx"),
    "transform": lambda: TABLE.select_columns("idx").with_transform(lambda rows: BARE[rows["idx"]]),
    "streamed table": lambda: TABLE.to_iterable_dataset(),
    "list of rows": lambda: list(TABLE),
    "ragged slice": lambda: TABLE[:],
    "ragged torch slice": lambda: TABLE.with_format("torch")[:],
    "BatchEncoding": lambda: PADDED,
    "dict of lists": lambda: {key: value.tolist() for key, value in PADDED.items()},
    "dict of arrays": lambda: {key: value.numpy() for key, value in PADDED.items()},
    "dict and labels": lambda: (INPUTS, PADDED["labels"]),
    "ragged dict and labels": lambda: (BARE.remove_columns("label")[:], TABLE[:]["label"]),
    "positional": lambda: TensorDataset(
        *(PADDED[key] for key in ("input_ids", "attention_mask", "token_type_ids", "labels"))
    ),
    "shuffled loader": lambda: DataLoader(BARE, 4, shuffle=True, collate_fn=COLLATE),
}


@pytest.mark.parametrize("make", TEXT_FORMS.values(), ids=TEXT_FORMS)
def test_forms_of_tokenised_text(make, expected):
    assert_close(GradientSimilarity(MODEL, make()).influence(make()), expected)


@pytest.mark.parametrize("method", WHOLE_MODEL)
def test_forms_of_tokenised_text_over_all_layers(method):
    expected = method(MODEL, TABLE).influence(TABLE)
    for name, make in TEXT_FORMS.items():
        assert torch.allclose(method(MODEL, make()).influence(make()), expected, 1e-3, 1e-4), name


@pytest.mark.parametrize("table", [TABLE, TABLE.with_format("torch")], ids=["lists", "tensors"])
def test_one_row_is_a_batch_of_one(table, expected):
    assert_close(GradientSimilarity(MODEL, TABLE).influence(table[2]), expected[2:3])


TENSOR_FORMS = {
    "loader": lambda data: DataLoader(data, 3),
    "shuffled": lambda data: DataLoader(data, 3, shuffle=True),
    "drop_last": lambda data: DataLoader(data, 7, drop_last=True),
    "ready batches": lambda data: DataLoader([data[:4], data[4:]], None),
    "stream": Stream,
    "streaming loader": lambda data: DataLoader(Stream(data), 7, drop_last=True),
    "subset": lambda data: torch_data.Subset(data, range(len(data))),
    "one batch": lambda data: data.tensors,
    "table": lambda data: Dataset.from_dict(
        {"input": data.tensors[0].tolist(), "label": data.tensors[1].tolist()}
    ),
}


@pytest.mark.parametrize("make", TENSOR_FORMS.values(), ids=TENSOR_FORMS)
def test_forms_of_tensors(make):
    model, train, _ = problem()
    state = torch.get_rng_state()
    scores = GradientSimilarity(model, make(train)).influence(make(train))
    assert_close(scores, gradient_cosines(model, train, train))
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("method", WHOLE_MODEL)
def test_forms_of_tensors_over_all_layers(method):
    model, train, _ = problem()
    expected = method(model, train).influence(train)
    for name, make in TENSOR_FORMS.items():
        found = method(model, make(train)).influence(make(train))
        assert torch.allclose(found, expected, 1e-3, 1e-4), name


def test_a_training_list_holds_examples():
    model, train, test = problem()
    scores = GradientSimilarity(model, list(train)).influence(list(test))
    assert_close(scores, gradient_cosines(model, train, test))


def test_train_dataloader_follows_the_indices():
    model, train, _ = problem()
    loader = FeatureSimilarity(model, DataLoader(train, 7, shuffle=True)).train_dataloader
    assert torch.equal(torch.cat([inputs for inputs, _ in loader]), train.tensors[0])


@pytest.mark.parametrize(
    "options",
    [
        {"sampler": torch_data.SubsetRandomSampler([1, 2])},
        {"sampler": torch_data.WeightedRandomSampler([1.0] * 20, 20)},
        {"sampler": [3, 1]},
        {"batch_sampler": [[3, 1], [0]]},
    ],
)
def test_other_samplers_are_refused(options):
    model, train, _ = problem()
    with pytest.raises(InputError, match="gives no indices into its dataset"):
        FeatureSimilarity(model, DataLoader(train, **options))


class Wrapper(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = MODEL


class Positional(Wrapper):
    def forward(self, input_ids, attention_mask, token_type_ids):
        return self.inner(input_ids, attention_mask, token_type_ids).logits


class Forwarding(Wrapper):
    def forward(self, input_ids, **others):
        return self.inner(input_ids, **others)


class KeywordsOnly(Wrapper):
    def forward(self, **inputs):
        assert "text" not in inputs and "label" not in inputs
        return self.inner(**inputs, return_dict=False)


class TakesDict(Wrapper):
    def forward(self, batch):
        return {"logits": self.inner(**{key: batch[key] for key in INPUTS}).logits}


@pytest.mark.parametrize("wrapper", [Positional, Forwarding, KeywordsOnly, TakesDict])
def test_wrappers_get_every_input_that_they_take(wrapper, expected):
    assert_close(GradientSimilarity(wrapper(), TABLE).influence(PADDED), expected)


BAD_DATA = {
    "Tokenise it first": lambda: TABLE.select_columns(["text", "label"]),
    "Pass one split of this dataset: train": lambda: DatasetDict(train=TABLE),
    "There are no test examples": lambda: TABLE.select([]),
    "no test examples": lambda: TABLE[:0],
    "Example 1 has no value for 'label'": lambda: Dataset.from_dict(
        TABLE[:2] | {"label": [0, None]}
    ),
    "Labels must be numbers": lambda: Dataset.from_dict(TABLE[:2] | {"label": ["good", "bad"]}),
    "'label' needs one value for each of the 9": lambda: TABLE[:] | {"label": [0, 1]},
    "9 test examples but 2 labels": lambda: (INPUTS, [0, 1]),
    "list of tensors": lambda: DataLoader(sentences(4, padding=True), 2),
    "not a Tensor": lambda: PADDED["input_ids"],
    "not a str": lambda: "a good film",
    "not a generator": lambda: (row for row in TABLE),
    "last item is the labels": lambda: (PADDED["input_ids"],),
    "example 1 has 513 tokens.*max_length=512": lambda: {"input_ids": [[2], [2] * 513]},
    "example 1 has token id 99": lambda: {"input_ids": [[2, 3], [99, 3]]},
}


@pytest.mark.parametrize(("message", "make"), BAD_DATA.items(), ids=BAD_DATA)
def test_bad_data_is_named(message, make):
    with pytest.raises(InputError, match=message):
        GradientSimilarity(MODEL, TABLE).influence(make())
