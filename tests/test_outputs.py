import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from iaeval_captum import InputError, outputs
from iaeval_captum.outputs import (
    claim_file,
    claim_folder,
    free_file,
    read_results,
    replacing,
    write_results,
    write_text,
)


def test_only_the_same_inputs_may_replace_results(tmp_path):
    write_results(claim_folder(tmp_path, "run", "aaa", False), {"inputs": "aaa"})
    assert claim_folder(tmp_path, "run", "aaa", False) == tmp_path
    assert claim_folder(tmp_path, "run", "bbb", True) == tmp_path
    with pytest.raises(InputError, match="overwrite=True"):
        claim_folder(tmp_path, "run", "bbb", False)


def at_once(job, count=4):
    """What each of `count` jobs that start together returns or raises."""
    start = Barrier(count)
    with ThreadPoolExecutor(count) as pool:
        runs = [pool.submit(lambda n=n: (start.wait(), job(n))[1]) for n in range(count)]
        return [run.exception() or run.result() for run in runs]


def test_jobs_that_start_at_once_get_files_of_their_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_text(free_file("audit", ".csv"), "first")
    assert [path.name for path in tmp_path.glob("*/*")] == ["audit-1.csv"]
    paths = at_once(lambda _: claim_file(free_file("audit", ".csv"), False))
    assert len({path.name for path in paths} - {"audit-1.csv"}) == 4


@pytest.mark.parametrize(
    "claim",
    [
        lambda place, n: claim_folder(place, "run", str(n), False),
        lambda place, n: claim_file(place / "list.csv", False),
    ],
)
def test_of_different_jobs_that_name_one_place_one_gets_it(tmp_path, claim):
    outcomes = at_once(lambda n: claim(tmp_path, n))
    assert sum("still running" in str(outcome) for outcome in outcomes) == 3


def test_equal_jobs_share_a_folder_and_a_failed_job_does_not_hold_it(tmp_path):
    assert (
        at_once(lambda _: claim_folder(tmp_path / "a", "run", "a", False)) == [tmp_path / "a"] * 4
    )
    claim_folder(tmp_path / "b", "run", "failed", False)
    write_results(claim_folder(tmp_path / "b", "run", "mended", False), {})
    assert [path.name for path in (tmp_path / "b").iterdir()] == ["results.json"]


def test_a_file_that_is_not_ours_is_not_replaced(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match=r"report\.html"):
        claim_folder(tmp_path, "run", "aaa", False)


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write to"):
        claim_folder(tmp_path / "file" / "out", "run", "aaa", False)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    write_text(tmp_path / "a", "old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "a") as draft:
        draft.write_text("ne")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


def test_a_killed_process_s_draft_is_removed_and_a_live_one_s_stays(tmp_path):
    killed = (
        "import os, sys, pathlib; from iaeval_captum.outputs import replacing\n"
        "with replacing(pathlib.Path(sys.argv[1])) as draft: draft.touch(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", killed, tmp_path / "a"], check=True)
    (abandoned,) = tmp_path.iterdir()
    with replacing(tmp_path / "b") as live:
        live.touch()
        write_text(tmp_path / "c", "")
        assert live.exists() and not abandoned.exists()


def test_another_machine_s_draft_is_removed_only_when_old(tmp_path, monkeypatch):
    with replacing(tmp_path / "a") as draft:
        draft.touch()
    draft.touch()
    monkeypatch.setattr(outputs, "_machine", lambda: "other")
    write_text(tmp_path / "b", "")
    assert draft.exists()
    os.utime(draft, (0, 0))
    write_text(tmp_path / "b", "")
    assert not draft.exists()


def test_a_file_name_that_is_not_utf_8_does_not_lose_the_results(tmp_path):
    results = {"format": "iaeval-run", "version": 1, "title": "caf\udce9.tsv"}
    write_results(tmp_path, results)
    assert read_results(tmp_path, "iaeval-run", 1) == results


def test_results_of_a_later_format_are_refused(tmp_path):
    write_results(tmp_path, {"format": "iaeval-run", "version": 2})
    with pytest.raises(InputError, match="format version 2"):
        read_results(tmp_path, "iaeval-run", 1)
