import json
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

import iaeval_captum
from iaeval_captum.cli import app
from iaeval_captum.runtime.cache import Cache, key_of, sealing
from iaeval_captum.runtime.cache.usage import KINDS


def iaeval_cache(*arguments, status=0):
    result = CliRunner().invoke(app, ["cache", *map(str, arguments)])
    assert result.exit_code == status, result.output
    return result.output


def files(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("IAEVAL_CACHE", str(tmp_path / "cache"))
    cache = Cache.of(True)
    with sealing(cache.path("models", 1, suffix=".safetensors")) as draft:
        draft.write_bytes(bytes(2_000_000))
    cache.shelf("parses", 1).put({key_of("a"): b"tree"})
    return cache.folder


def test_sizes_are_shown_by_kind_and_one_kind_can_be_cleared(cache):
    assert re.search(r"models +2\.0 MB", iaeval_cache())
    kinds = json.loads(iaeval_cache("--json"))["kinds"]
    assert sum(own["bytes"] for own in kinds.values()) == sum(
        f.stat().st_size for f in files(cache)
    )
    assert "Deleted 2.0 MB" in iaeval_cache("--clear", "--kind", "models")
    assert [file.suffix for file in files(cache)] == [".log"]


def test_clearing_deletes_only_what_the_cache_wrote(cache, tmp_path):
    (shelf,) = (cache / "v1/parses").iterdir()
    names = ["notes.txt", "v1/models/mine.safetensors", f"v1/images/{'a' * 32}.npy"]
    theirs = {shelf / "mine.txt", tmp_path / "linked/data.npy", *(cache / name for name in names)}
    for file in theirs:
        file.parent.mkdir(exist_ok=True)
        file.write_text("mine")
    (cache / "v1/models" / ("b" * 32)).symlink_to(tmp_path / "linked")
    iaeval_cache("--clear", "--cache", cache)
    assert files(tmp_path) == theirs


def test_a_wrong_kind_deletes_nothing_and_a_missing_folder_is_not_made(cache, tmp_path):
    before = files(cache)
    assert "gec-scores" in iaeval_cache("--clear", "--kind", "models", "--kind", "..", status=1)
    assert "0 bytes in all" in iaeval_cache("--cache", tmp_path / "none")
    assert files(cache) == before and not (tmp_path / "none").exists()


def test_every_kind_that_the_package_caches_is_listed():
    sources = [
        path.read_text("utf-8") for path in Path(iaeval_captum.__file__).parent.rglob("*.py")
    ]
    assert set(re.findall(r'\.(?:path|shelf)\(\s*"([\w-]+)"', "".join(sources))) == set(KINDS)
