import inspect
import json
import subprocess
import sys
from dataclasses import fields

from studies import QUICK
from typer.testing import CliRunner

from iaeval_captum.cli import app
from iaeval_captum.cli.run import run
from iaeval_captum.study.settings import Settings


def test_the_sample_runs_with_no_files_and_prints_the_table(tmp_path):
    small = "--train-size 60 --test-size 2 --pieces 2 --subsets 4 --full-epochs 1"
    small += f" --encoder {QUICK['encoder']}"
    result = CliRunner().invoke(app, ["run", *small.split(), "--out", str(tmp_path)])
    assert result.exit_code == 0, result.output
    assert "up to 61 small fine-tunes and 9 full" in result.stderr
    assert "Time     about" in result.stderr
    methods = json.loads((tmp_path / "results.json").read_text())["methods"]
    assert f"{methods['rps']['dis_euc']['mean']:.3f}" in result.stdout
    assert "Verdict\nNo method can be recommended, because there are too few" in result.stdout


def test_bad_input_is_a_message_and_not_a_traceback(tmp_path):
    missing = str(tmp_path / "missing.tsv")
    result = CliRunner().invoke(app, ["run", "--train", missing, "--test", missing])
    assert result.exit_code == 1
    assert result.stderr.startswith("Error:")
    assert missing in result.stderr


def test_every_setting_is_an_option():
    assert {field.name for field in fields(Settings)} <= set(inspect.signature(run).parameters)


def test_help_loads_no_torch():
    command = [sys.executable, "-X", "importtime", "-c", "from iaeval_captum.cli import app; app()"]
    done = subprocess.run([*command, "--help"], capture_output=True, text=True, check=True)
    assert "run" in done.stdout
    assert " torch\n" not in done.stderr
