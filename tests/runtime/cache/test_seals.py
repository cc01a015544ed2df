import pytest

from iaeval_captum.runtime.cache import is_intact, sealing


def test_a_file_is_intact_only_as_it_was_sealed(tmp_path):
    path = tmp_path / "kind" / "a.npy"
    assert not is_intact(path)
    with sealing(path) as draft:
        draft.write_bytes(b"weights")
    assert is_intact(path)
    path.write_bytes(b"we\0\0hts")
    assert not is_intact(path)


def test_a_file_with_no_checksum_is_not_trusted(tmp_path):
    (tmp_path / "a").write_bytes(b"weights")
    assert not is_intact(tmp_path / "a")


def test_a_failed_write_leaves_the_sealed_file(tmp_path):
    with sealing(tmp_path / "a") as draft:
        draft.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), sealing(tmp_path / "a") as draft:
        draft.write_bytes(b"ne")
        raise KeyboardInterrupt
    assert is_intact(tmp_path / "a") and (tmp_path / "a").read_bytes() == b"old"
