import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from datasets import Dataset
from small_models import WORDS, random_classifier, word_tokenizer
from transformers import AutoModelForMultipleChoice
from typer.testing import CliRunner

from iaeval_captum import FeatureStore, InputError, Retrainer, attribute_edits, plugins
from iaeval_captum.cli import app
from iaeval_captum.plugins.discovery import KINDS, PluginWarning, registry

EXAMPLE = Path(__file__).parents[1] / "docs/examples/iaeval-example"
HOOK = """
from iaeval_captum.plugins import hookimpl

def constant(value=1):
    return lambda sources, hypotheses: [value] * len(hypotheses)

@hookimpl
def register_gec_metrics(register):
    {}
"""
ROWS = Dataset.from_dict({"input_ids": [[2, 5, 3], [2, 6, 7, 3]], "labels": [0, 1]})


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder on the import path, whose plugins are forgotten after the test."""
    folder = tmp_path / "site"
    folder.mkdir()
    monkeypatch.syspath_prepend(folder)
    registry.cache_clear()
    yield folder
    registry.cache_clear()
    for module in folder.glob("*.py"):
        sys.modules.pop(module.stem, None)


def install(site, name, code):
    (site / f"{name}.py").write_text(code)
    info = site / f"{name}-2.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {name}\nVersion: 2.0\n")
    (info / "entry_points.txt").write_text(f"[iaeval_captum]\n{name} = {name}\n")


def listing():
    return CliRunner().invoke(app, ["plugins"])


@pytest.fixture
def example(site, tmp_path):
    source = shutil.copytree(EXAMPLE, tmp_path / "source")  # pip builds inside the folder
    options = "--no-deps", "--no-index", "--no-build-isolation", "--target", site
    subprocess.run([sys.executable, "-m", "pip", "install", *options, source], check=True)


def test_the_examples_task_explains_and_retrains_a_multiple_choice_model(example, tmp_path):
    rng = np.random.default_rng(0)
    drawn = (rng.choice(WORDS, 5, replace=False).tolist() for _ in range(40))
    train = [
        {"question": " ".join(words[:3]), "choices": words[3:], "label": int(words[3] < words[4])}
        for words in drawn
    ]
    start = AutoModelForMultipleChoice.from_config(random_classifier().config)
    retrainer = Retrainer(start, train, tokenizer=word_tokenizer(), epochs=30, learning_rate=3e-3)
    assert retrainer.task.name == "MultipleChoice"
    retrainer.fit().save_pretrained(tmp_path / "model")
    word_tokenizer().save_pretrained(tmp_path / "model")
    for name, rows in ("train", train), ("test", train[7:8]):
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    files = [f"--{name}={tmp_path / name}.jsonl" for name in ("train", "test")]
    result = CliRunner().invoke(app, ["explain", *files, f"--model={tmp_path / 'model'}", "--json"])
    (found,) = json.loads(result.stdout)["predictions"]
    assert (found["for"][0]["index"], found["explained"]) == (7, str(train[7]["label"]))


def test_the_example_installs_with_pip_and_works_by_name(example):
    assert "brevity iaeval-example 1.0" in " ".join(listing().output.split())
    pair = ["It is very very good ."], ["It is very good indeed , yes ."]
    (result,) = attribute_edits(*pair, metric="brevity:cost=0.5", extractor="whole")
    assert list(result.attributions) == [-1]
    model = random_classifier()
    method = plugins.influence_method("overlap", model, FeatureStore(model, ROWS))
    assert method.influence(ROWS) == [[1, 0.4], [0.4, 1]]


def test_listing_plugins_loads_no_torch(site):
    install(site, "heavy", HOOK.format("register('heavy', 'torch.nn:Linear')"))
    code = (
        "import sys; from iaeval_captum import plugins; import iaeval_captum.gec.metrics.base;"
        "from iaeval_captum.cli import app; app(['plugins'], standalone_mode=False);"
        "assert 'heavy' in plugins.names('gec_metric') and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | {"PYTHONPATH": site})


@pytest.mark.parametrize("kind", KINDS)
def test_every_built_in_name_leads_to_a_factory(kind):
    required = {"gec-metrics": {"metric": "gleu"}, "evaluate": {"path": "x"}}
    result = listing()
    for name in plugins.names(kind):
        plugins.check(kind, name, required.get(name, {}))
        assert f"  {name} " in result.output
    assert result.exit_code == 0


def test_built_ins_take_their_options():
    model = random_classifier()
    method = plugins.influence_method("rps", model, FeatureStore(model, ROWS), l2=0.1, batch_size=1)
    assert method.l2 == 0.1 and method.influence(ROWS).shape == (2, 2)
    assert plugins.edit_extractor("levenshtein").name == "levenshtein"


@pytest.mark.parametrize(
    ("kind", "name", "options", "message"),
    [
        ("gec_metric", "pp", {}, "no GEC metric 'pp'. The known ones are ppl, impara, some"),
        ("gec_metric", "ppl", {"modle": "x"}, "no option 'modle'. Its options are model, device"),
        ("gec_metric", "evaluate", {}, "needs the option path"),
        ("influence_method", "fs", {"model": "x"}, "no option 'model'"),
        ("influence_method", "rps", {"lambda": 1}, "no option 'lambda'.* batch_size.* l2"),
        ("metric", "ppl", {}, "The kinds are gec_metric"),
    ],
)
def test_an_unknown_name_or_option_lists_the_known_ones(kind, name, options, message):
    with pytest.raises(InputError, match=message):
        plugins.check(kind, name, options)


def test_a_factory_runs_only_when_used_and_its_failure_is_named(site):
    install(site, "lazy", HOOK.format("register('late', lambda name='x': 1 / 0)"))
    plugins.check("gec_metric", "late", {"name": "y"})
    with pytest.raises(InputError, match=r"GEC metric late of lazy 2\.0: division by zero"):
        plugins.gec_metric("late", name="y")


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import no_such_package", "ModuleNotFoundError"),
        ("raise SystemExit(3)", "SystemExit"),
        (HOOK.format("register('half', constant); 1 / 0"), "ZeroDivisionError"),
        (HOOK.format("register('a:b', constant)"), "a name holds only"),
        (HOOK.format("register('half', 3)"), "factory of half"),
        (HOOK.format("pass").replace("gec_metrics", "metrics"), "unknown hook"),
        (HOOK.format("pass").replace("@hookimpl", ""), "no function marked"),
    ],
)
def test_a_broken_plugin_is_named_and_the_others_work(site, code, cause):
    install(site, "bad", code)
    install(site, "good", HOOK.format("register('constant', constant)"))
    with pytest.warns(PluginWarning, match=rf"plugin bad \(bad 2\.0\) is broken: .*{cause}"):
        assert plugins.gec_metric("constant", value=7)([""], [""]) == [7]
    with pytest.raises(InputError, match="plugin bad"):
        plugins.gec_metric("half")
    result = listing()
    assert result.exit_code == 1 and "good 2.0" in result.output and cause in result.output


def test_a_name_clash_is_an_error_for_that_name_alone(site):
    install(site, "rival", HOOK.format("register('ppl', constant); register('fs', constant)"))
    with pytest.raises(InputError, match=r"ppl is registered by iaeval-captum .* and by rival 2"):
        plugins.gec_metric("ppl")
    assert plugins.gec_metric("fs")([""], [""]) == [1]
    result = listing()
    assert result.exit_code == 1 and result.output.count("is registered by") == 1


@pytest.mark.parametrize(
    ("spec", "options"),
    [
        ("m", {}),
        ("m:model=gpt2,device=cuda:0", {"model": "gpt2", "device": "cuda:0"}),
        ("m: n=4, beta=.5, l2=1e-3", {"n": 4, "beta": 0.5, "l2": 0.001}),
        ("m:a=True,b=false,c=none", {"a": True, "b": False, "c": None}),
        ("m:max-length=8", {"max_length": 8}),
        ('m:ns=[1,2],s="12",p=007', {"ns": [1, 2], "s": "12", "p": "007"}),
        (r"m:path=C:\a,b\lr=1", {"path": r"C:\a,b\lr=1"}),
    ],
)
def test_a_spec_gives_a_name_and_typed_options(spec, options):
    assert repr(plugins.parse_spec(spec)) == repr(("m", options))


@pytest.mark.parametrize("spec", ["ppl:gpt2", "ppl:model=", "ppl:=x", "ppl:a=1,a=2"])
def test_a_malformed_spec_is_refused(spec):
    with pytest.raises(InputError, match=spec):
        plugins.parse_spec(spec)
