import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from interruptions import full_disk

from iaeval_captum import InputError
from iaeval_captum.runtime.cache import Shelf, key_of

A, B, C = ({key_of(name): name.encode() * 20} for name in "abc")
KEYS = [*A, *B, *C]
RECORDS = st.lists(st.dictionaries(st.binary(min_size=16, max_size=16), st.binary()), max_size=4)


@given(RECORDS)
def test_what_is_put_comes_back(tmp_path_factory, records):
    folder, stored = tmp_path_factory.mktemp("shelf"), {}
    for record in records:
        new = {key: value for key, value in record.items() if key not in stored}
        Shelf(folder).put(new)
        stored |= new
    assert Shelf(folder).get([*stored, *KEYS]) == stored


def test_keys_tell_apart_where_parts_end():
    assert len({key_of("ab", "c"), key_of("a", "bc"), key_of("abc"), key_of("\ud800")}) == 4


@pytest.fixture
def log(tmp_path):
    shelf = Shelf(tmp_path)
    shelf.put(A)
    shelf.put(B)
    return next(tmp_path.iterdir())


def test_damage_at_any_byte_keeps_the_records_before_it(log):
    whole = log.read_bytes()
    for place in range(len(whole)):
        flipped = whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]
        for damaged in whole[:place], whole[:place].ljust(len(whole), b"\0"), flipped:
            log.write_bytes(damaged)
            assert Shelf(log.parent).get(KEYS) == (A if 2 * place >= len(whole) else {})


def test_the_cache_may_be_cut_or_deleted_under_a_run(log):
    shelf = Shelf(log.parent)
    assert shelf.get(KEYS) == A | B
    log.write_bytes(log.read_bytes()[:-1])
    assert shelf.get(KEYS) == A
    shutil.rmtree(log.parent)
    assert shelf.get(KEYS) == {}
    shelf.put(C)
    assert Shelf(log.parent).get(KEYS) == C


def test_a_full_disk_is_named_and_later_records_are_kept(tmp_path):
    shelf = Shelf(tmp_path)
    shelf.put(A)
    with pytest.raises(InputError, match=f"Cannot write to .*{tmp_path.name}"), full_disk(100):
        shelf.put(B)
    shelf.put(C)
    assert Shelf(tmp_path).get(KEYS) == A | C
