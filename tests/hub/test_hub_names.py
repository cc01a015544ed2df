"""`iaeval hub publish` and `install`, against the stand-in."""

import json
from hashlib import sha256

import pytest
from huggingface_hub import RepoCard
from packaging.requirements import Requirement
from sentence_transformers import SentenceTransformer
from small_models import BERT_TINY
from studies import SAMPLE, sample

from iaeval_captum import InputError, load
from iaeval_captum.hub.demos import DEMOS
from iaeval_captum.hub.install import install
from iaeval_captum.hub.wheel import WHEEL_NAME
from iaeval_captum.modules import NAMES

PUBLISH = "hub", "publish", "--namespace"

# Both processes hold examples in a module of one name at once. Then they share one computation.
COMPUTE = """
import json, pathlib, sys, time
import evaluate

rank, (cases, options) = int(sys.argv[1]), json.loads(sys.argv[2])
modules = {name: evaluate.load(f"iaeval/{name}") for name in cases}
for name, columns in cases.items():
    modules[name].add_batch(**columns)
own = evaluate.load("iaeval/completeness")
own.add(prediction=[rank, 0], reference=0)
pathlib.Path(f"ready{rank}").touch()
for _ in range(2400):
    if not pathlib.Path(f"ready{1 - rank}").exists():
        time.sleep(0.05)
options["metric"] = lambda sources, texts: list(map(len, texts))
results = {name: module.compute(**options) for name, module in modules.items()}
results["own"] = own.compute()["curve"]
for name, columns in cases.items():
    shared = evaluate.load(f"iaeval/{name}", num_process=2, process_id=rank, experiment_id="two")
    part = {key: rows[1:] if rank else rows[:1] for key, rows in columns.items()}
    results[f"shared {name}"] = shared.compute(**part, **options)
print(json.dumps(results))
"""

INSTALL = """
import os, pathlib, sys
import evaluate
from iaeval_captum.cli import app

assert evaluate.load("iaeval/sufficiency").name == "foreign"
app(["hub", "install"], standalone_mode=False)
cached = pathlib.Path("hf/modules").rglob("*.py")
assert not any("Foreign" in script.read_text() for script in cached)

def is_ours(prefix):
    # The class is the package's own, so an upgrade changes it too.
    found = [type(evaluate.load(prefix + name)).__module__ for name in sys.argv[1:]]
    return found == [f"iaeval_captum.modules.{name}" for name in sys.argv[1:]]

assert is_ours("./iaeval/") and is_ours("iaeval/")
os.chdir("hf")
try:
    sys.exit(f"It loaded {evaluate.load('./iaeval/sufficiency')}")
except FileNotFoundError:
    evaluate.config.HF_EVALUATE_OFFLINE = True
assert is_ours("iaeval/")
"""

FOREIGN = b"""
import datasets
import evaluate

class Foreign(evaluate.Metric):
    def _info(self):
        return evaluate.MetricInfo("", "", datasets.Features())
"""


def test_published_modules_load_and_compute_in_two_processes_at_once(hub):
    hub.iaeval(*PUBLISH, "iaeval")
    SentenceTransformer(BERT_TINY).save(str(hub.home / "encoder"), create_model_card=False)
    options = {"encoder": str(hub.home / "encoder"), "parser": str(SAMPLE / "parses.conllu")}
    texts = sample("test", 4)[0]
    cases = {
        name: {field.keyword: field.read(field.example) for field in demo.fields}
        for name, demo in DEMOS.items()
    }
    options["subsets"] = cases["faithfulness"].pop("subsets")
    cases |= {
        "plausibility": {"texts": texts[:2], "evidence": [texts[1:], texts[3:]]},
        "edit_shapley": {"sources": ["he go", "a b"], "predictions": ["he goes", "b"]},
    }
    given = json.dumps([cases, options | {"cache": False}])
    processes = [hub.python("-c", COMPUTE, rank, given) for rank in (0, 1)]
    first, second = (json.loads(hub.finish(process).splitlines()[-1]) for process in processes)
    assert (first["own"], second["own"]) == ([100, 100], [0, 100])
    for name, columns in cases.items():
        module = load(name, metric=lambda sources, texts: list(map(len, texts)), **options)
        expected = module.compute(**columns)
        if name == "plausibility":
            expected = pytest.approx(expected)
        assert first[name] == expected
        assert second[name] == first[f"shared {name}"] == first[name]
        assert second[f"shared {name}"] is None
        assert f"/spaces/iaeval/{name}/resolve/main/{name}.py" in hub.requests


def test_after_install_a_stranger_s_space_and_its_cached_copy_never_run(hub):
    hub.spaces["iaeval/sufficiency"] = {"sufficiency.py": FOREIGN}
    assert "Installed iaeval/edit_shapley" in hub.finish(hub.python("-c", INSTALL, *NAMES))


def test_install_keeps_a_script_that_is_not_ours(tmp_path):
    (mine := tmp_path / "iaeval/stability/stability.py").parent.mkdir(parents=True)
    mine.write_text("mine")
    with pytest.raises(InputError, match="another script"):
        install(tmp_path)
    assert list(tmp_path.rglob("*.py")) == [mine] and mine.read_text() == "mine"


def test_a_free_account_publishes_static_spaces(hub):
    assert "paid Hub plan" in hub.iaeval(*PUBLISH, "lab", "--gradio", status=1)
    assert not hub.spaces
    hub.iaeval(*PUBLISH, "lab")
    for name in NAMES:
        files = hub.spaces[f"lab/{name}"]
        assert set(files) == {f"{name}.py", "README.md", "index.html", WHEEL_NAME}
        front = RepoCard(files["README.md"].decode()).data.to_dict()
        assert (front["sdk"], front["app_file"]) == ("static", "index.html")
        assert "sdk_version" not in front and b"<table>" in files["index.html"]
        assert f'evaluate.load("lab/{name}")' in files["README.md"].decode()


def test_a_gradio_space_installs_its_own_wheel_and_stays_one(hub):
    hub.is_paid = True
    hub.iaeval(*PUBLISH, "lab", "--gradio")
    assert f"Published {hub.url}/spaces/lab/stability" in hub.iaeval(*PUBLISH, "lab")
    for name in NAMES:
        files = hub.spaces[f"lab/{name}"]
        assert set(files) == {f"{name}.py", "README.md", "app.py", "requirements.txt", WHEEL_NAME}
        assert RepoCard(files["README.md"].decode()).data.sdk == "gradio"
        ours, *_ = map(Requirement, files["requirements.txt"].decode().splitlines()[1:])
        address = f"{hub.url}/spaces/lab/{name}/resolve/main/{WHEEL_NAME}"
        assert ours.url == f"{address}#sha256={sha256(files[WHEEL_NAME]).hexdigest()}"
        assert ours.extras == ({"spacy"} if name == "plausibility" else set())


def test_dry_run_lists_the_files_and_sends_nothing(hub):
    output = hub.iaeval(*PUBLISH, "lab", "--dry-run", HF_TOKEN="")
    assert output.count(WHEEL_NAME) == output.count("Would publish lab/") == len(NAMES)
    assert not hub.requests


def test_another_space_of_the_same_name_is_kept_unless_overwritten(hub):
    hub.spaces["lab/stability"] = {"app.py": b"mine"}
    assert "--overwrite" in hub.iaeval(*PUBLISH, "lab", status=1)
    assert hub.spaces == {"lab/stability": {"app.py": b"mine"}}
    hub.iaeval(*PUBLISH, "lab", "--overwrite")
    assert b"Stability" in hub.spaces["lab/stability"]["stability.py"]


@pytest.mark.parametrize(
    ("namespace", "token", "message"),
    [("a/b", "", "user or organisation"), ("lab", "", "needs a Hub token"), ("lab", "x", "401")],
)
def test_publish_says_what_is_wrong(hub, namespace, token, message):
    output = hub.iaeval(*PUBLISH, namespace, status=1, HF_TOKEN=token)
    assert message in output
    assert "Traceback" not in output
    assert not hub.spaces
