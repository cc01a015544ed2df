"""Tokens behave as the list of rows that they were made from."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from small_models import WORDS, word_tokenizer

from iaeval_captum.models.tokens import Tokens, tokenize, were_cut

# A row is a list of (id, segment). Few values, so that rows repeat.
tables = st.lists(
    st.lists(st.tuples(st.sampled_from([0, 1, 70_000]), st.integers(0, 1)), min_size=1, max_size=4),
    min_size=1,
    max_size=12,
)


def pack(rows):
    return Tokens.from_rows(*([[token[part] for token in row] for row in rows] for part in (0, 1)))


def unpack(tokens):
    parts = np.split(np.stack([tokens.ids, tokens.types], 1), tokens.offsets[1:-1])
    return [list(map(tuple, part.tolist())) for part in parts]


@given(tables, st.data())
def test_take_picks_rows_in_any_order(rows, data):
    picks = data.draw(st.lists(st.integers(0, len(rows) - 1), min_size=1))
    assert unpack(pack(rows).take(np.array(picks))) == [rows[pick] for pick in picks]


@given(st.lists(tables, min_size=1, max_size=3))
def test_join_concatenates(parts):
    rows = [row for part in parts for row in part]
    joined = Tokens.join([pack(part) for part in parts])
    assert unpack(joined) == rows
    assert joined.positions.tolist() == [place for row in rows for place in range(len(row))]


@given(tables)
def test_first_copies_finds_equal_rows(rows):
    assert pack(rows).first_copies().tolist() == [rows.index(row) for row in rows]


@given(tables, st.integers(1, 20), st.booleans())
def test_batches_hold_each_row_once_within_the_budget(rows, budget, same_length):
    tokens = pack(rows)
    batches = list(tokens.by_length(budget, same_length))
    assert sorted(np.concatenate(batches)) == list(range(len(rows)))
    for batch in batches:
        lengths = tokens.lengths[batch]
        assert len(batch) == 1 or len(batch) * lengths.max() <= budget
        assert not same_length or len(set(lengths)) == 1


@given(tables, st.booleans())
def test_padding_is_on_one_side_and_masked(rows, left):
    inputs = pack(rows).padded(9, torch.device("cpu"), left)
    names = ["input_ids", "token_type_ids", "attention_mask"]
    longest = max(map(len, rows))
    table = torch.stack([inputs[name] for name in names], -1).tolist()
    for padded, row in zip(table, rows, strict=True):
        real, padding = [[*token, 1] for token in row], [[9, 0, 0]] * (longest - len(row))
        assert padded == (padding + real if left else real + padding)


@pytest.mark.parametrize("parts", [1, 2])
def test_tokenize_matches_the_tokenizer_across_pieces(parts):
    tokenizer = word_tokenizer()
    texts = [("good " * (row % 9), "bad " * (1 + row % 5))[:parts] for row in range(4100)]
    columns = map(list, zip(*texts, strict=True))
    expected = tokenizer(*columns, truncation=True, max_length=8, padding=True, return_tensors="pt")
    actual = tokenize(tokenizer, texts, 8).padded(0, torch.device("cpu"))
    torch.testing.assert_close(actual, dict(expected))


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from([1, 3, 30, 31, 400, 401, 900]), min_size=1, max_size=2),
    st.sampled_from([" ", ",", "\n", " " * 30]),
    st.integers(7, 10),
    st.sampled_from(["left", "right"]),
)
def test_long_texts_give_the_tokenizers_own_tokens(counts, space, limit, side):
    tokenizer, random = word_tokenizer(truncation_side=side), np.random.default_rng(0)
    text = tuple(space.join(random.choice(WORDS, count)) for count in counts)
    tokens = tokenize(tokenizer, [text], limit)
    assert tokens.ids.tolist() == tokenizer(*text, truncation=True, max_length=limit).input_ids
    expected = [len(tokenizer(*text).input_ids) > limit]
    assert were_cut(tokenizer, [text], limit).tolist() == expected
    assert were_cut(tokenizer, [text], limit, tokens.lengths).tolist() == expected


@pytest.mark.parametrize(("word", "most"), [("good film ", 200_000), ("好看", 320_000)])
def test_the_tokenizer_never_holds_much_of_very_long_texts(word, most):
    sizes = []

    class Watched(type(word_tokenizer())):
        def __call__(self, texts, **options):
            sizes.append(sum(map(len, texts)))
            return super().__call__(texts, **options)

    count = 200 if word.isascii() else 8
    texts = [(word * (50_000 // len(word)),)] * count
    tokens = tokenize(Watched(vocab=word_tokenizer().get_vocab()), texts, 128)
    assert tokens.lengths.tolist() == [128] * count
    assert max(sizes) < most
