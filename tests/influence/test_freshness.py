"""A query after a change to the model, the data or the cache equals a new object's."""

import contextlib

import numpy as np
import pytest
import torch
from datasets import Dataset
from hypothesis import given, settings
from hypothesis import strategies as st
from influence.oracles import ALL_METHODS, WHOLE_MODEL, mlp, points, problem, sentences
from peft import LoraConfig, get_peft_model
from small_models import random_classifier
from torch import nn
from torch.utils import data as torch_data

from iaeval_captum import FeatureStore, GradientSimilarity, TracIn
from iaeval_captum.models.identity import checksums, content_hash
from iaeval_captum.models.loading import seeded

each_family = pytest.mark.parametrize("method", [GradientSimilarity, *WHOLE_MODEL])


def assert_fresh(scorer, test):
    new = type(scorer)(scorer.model, scorer.dataset)
    assert torch.equal(scorer.influence(test), new.influence(test))


class Tempered(nn.Module):
    """It has settings outside its state dict, and notes down what it last saw."""

    def __init__(self):
        super().__init__()
        self.net, self.temperature = mlp(), 1.0
        self.register_buffer("shift", torch.zeros(5), persistent=False)

    def forward(self, inputs):
        self.last_inputs = inputs
        return self.net((inputs + self.shift) / self.temperature)


class Own(torch_data.Dataset):
    def __init__(self, rows):
        self.rows = rows

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        return self.rows[index]


def closed_over(rows):
    class Closure(torch_data.Dataset):
        def __len__(self):
            return len(rows)

        def __getitem__(self, index):
            return rows[index]

    return Closure()


FORMS = [
    lambda rows, tensors: rows,
    lambda rows, tensors: tensors,
    lambda rows, tensors: Own(rows),
    lambda rows, tensors: closed_over(rows),
    lambda rows, tensors: torch_data.DataLoader(Own(tensors), 4),
    lambda rows, tensors: torch_data.Subset(tensors, range(6)),
]


def relabel(model, rows, tensors):
    """The rows of the list are views of the tensors. NumPy writes past torch's version count."""
    labels = tensors.tensors[1].numpy()
    labels[2] = (labels[2] + 1) % 3


def delete(model, rows, tensors):
    del rows[0]
    tensors.tensors = tuple(column[1:] for column in tensors.tensors)


CHANGES = [
    relabel,
    delete,
    lambda model, rows, tensors: rows.reverse(),
    lambda model, rows, tensors: tensors.tensors[0].data[3].neg_(),
    lambda model, *_: model.net[0].weight.data.add_(0.1),
    lambda model, *_: model.shift.add_(0.1),
    lambda model, *_: setattr(model, "temperature", model.temperature * 2),
    lambda model, *_: model.net.__setitem__(1, nn.Sigmoid()),
    lambda model, *_: model.net.__setitem__(1, nn.LeakyReLU(float(model.shift[0]) + 0.2)),
    lambda model, *_: model.net[0].register_forward_hook(lambda _, __, output: output * 2),
    lambda model, *_: model.double(),
]


@pytest.mark.parametrize("method", ALL_METHODS + WHOLE_MODEL)
@settings(max_examples=8)
@given(st.sampled_from(FORMS), st.lists(st.sampled_from(CHANGES), min_size=2, max_size=4))
def test_a_query_after_any_change_equals_a_new_objects(method, form, changes):
    model, tensors, test = Tempered(), torch_data.TensorDataset(*points(12)), points(3, seed=1)
    rows = list(tensors)
    scorer = method(model, form(rows, tensors))
    scorer.influence(test)
    for change in changes:
        change(model, rows, tensors)
        assert_fresh(scorer, test)


@pytest.mark.parametrize("form", FORMS)
def test_with_no_change_nothing_is_computed_again(form):
    model, tensors = Tempered(), torch_data.TensorDataset(*points(12))
    store = FeatureStore(model, form(list(tensors), tensors))
    scorer, kept = GradientSimilarity(model, store), []
    for seed in range(3):
        scorer.influence(points(3, seed=seed))
        kept.append(store.training(None))
    assert kept[0] is kept[1] is kept[2]


def test_relabelling_turns_a_score_round_and_deleting_drops_its_column():
    model, train, test = problem(classes=2)
    rows = list(train)
    scorer = GradientSimilarity(model, rows)
    before = scorer.influence(test)
    rows[0] = rows[0][0], 1 - rows[0][1]
    del rows[10:]
    torch.testing.assert_close(
        scorer.influence(test), before[:, :10] * (torch.arange(10) - 0.5).sign()
    )


@each_family
def test_a_hook_counts_with_the_variables_that_it_reads(method):
    model, train, steering = random_classifier(classes=3), sentences(4), {"strength": 0.0}
    model.bert.pooler.register_forward_hook(lambda _, __, output: output + steering["strength"])
    scorer = method(model, train)
    scorer.influence(train)
    steering["strength"] = 1.0
    assert_fresh(scorer, train)


@each_family
def test_a_stream_that_can_be_read_once_serves_many_queries(method):
    class Once(torch_data.IterableDataset):
        def __init__(self, rows):
            self.rows = (row for row in rows)

        def __iter__(self):
            return self.rows

    model, train, test = problem()
    scorer, expected = method(model, Once(train)), method(model, train)
    for _ in range(2):
        assert torch.equal(scorer.influence(test), expected.influence(test))


@each_family
def test_a_dataset_that_reads_files_follows_them(tmp_path, method):
    class OnDisk(Own):
        def __getitem__(self, index):
            return torch.from_numpy(np.load(self.rows[index])), 0

    files = [tmp_path / f"{row}.npy" for row in range(3)]
    for file, inputs in zip(files, points(3)[0], strict=True):
        np.save(file, inputs)
    scorer = method(mlp(), OnDisk(files))
    scorer.influence(points(2))
    np.save(files[1], np.ones(5, np.float32))
    assert_fresh(scorer, points(2))


@each_family
def test_a_table_follows_its_transform(method):
    table, labels = sentences(6), [0, 1, 2, 0, 1, 2]
    train = table.select_columns("idx").with_transform(
        lambda rows: table[rows["idx"]] | {"label": [labels[row] for row in rows["idx"]]}
    )
    scorer = method(random_classifier(classes=3), train)
    before = scorer.influence(table)
    labels[4] = 0
    assert_fresh(scorer, table)
    assert (scorer.influence(table) - before).abs().amax(0).argmax() == 4


@each_family
@pytest.mark.parametrize("cached", [False, True])
def test_a_peft_model_follows_its_adapters(tmp_path, cached, method):
    config = {"task_type": "SEQ_CLS", "r": 2, "init_lora_weights": False}
    with seeded(0):
        model = get_peft_model(random_classifier(classes=3), LoraConfig(**config))
        model.add_adapter("b", LoraConfig(**config))
    train, test = sentences(5), sentences(2, seed=1)
    scorer = method(model, FeatureStore(model, train, cache=cached and tmp_path))
    seen = [scorer.influence(test)]
    for change in (
        lambda: model.set_adapter("b"),
        lambda: model.bert.encoder.layer[0].attention.self.value.scale_layer(3),
        model.disable_adapter,
    ):
        with change() or contextlib.nullcontext():
            assert_fresh(scorer, test)
            seen.append(scorer.influence(test))
        assert not torch.allclose(seen[-1], seen[-2])
    kept = [*tmp_path.rglob("*.features.npy"), *tmp_path.rglob("shard-*.npy")]
    assert len(kept) == 4 * (cached and method is not TracIn)


@pytest.mark.parametrize("part", ["features", "logits"])
def test_a_cached_file_with_zeroed_bytes_is_computed_again(tmp_path, part):
    model, train = random_classifier(classes=3), sentences(8)

    def scores():
        return GradientSimilarity(model, FeatureStore(model, train, cache=tmp_path)).influence(
            train
        )

    expected = scores()
    (file,) = tmp_path.rglob(f"*.{part}.npy")
    whole = file.read_bytes()
    file.write_bytes(whole[:-40] + bytes(40))
    assert torch.equal(scores(), expected)
    assert file.read_bytes() == whole


def test_a_content_hash_tells_training_sets_apart_by_their_examples():
    def forms(labels):
        rows = [(torch.ones(2), label) for label in labels]
        tensors = torch_data.TensorDataset(torch.ones(3, 2), torch.tensor(labels))
        table = Dataset.from_dict({"label": labels})
        return rows, tensors, Own(rows), torch_data.DataLoader(tensors), table, table.select([2])

    first, same, other = (list(map(content_hash, forms([0, 1, last]))) for last in (1, 1, 0))
    assert first == same
    assert not set(first) & set(other)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_checksums_on_a_device_notice_a_sign_or_an_order(device, dtype):
    weight = points(2001)[0].to(device, dtype)
    flipped = weight.clone()
    flipped[-1, -1] *= -1
    sums = [tuple(checksums([w]).tolist()) for w in (weight, flipped, -weight, weight.flip(0))]
    assert len(set(sums)) == 4
    assert tuple(checksums([weight.T.contiguous().T]).tolist()) == sums[0]
