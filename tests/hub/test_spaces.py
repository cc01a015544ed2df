"""The modules' folders: their cards, and what their pages answer."""

import re
import runpy
import socket
from pathlib import Path

import pytest
from huggingface_hub import RepoCard

from iaeval_captum import InputError, load
from iaeval_captum.hub import space_files
from iaeval_captum.hub.demos import DEMOS, answer
from iaeval_captum.modules import NAMES

SECTIONS = ["Metric Description", "How to Use", "Inputs", "Output Values", "Examples"]


def card_of(name):
    return RepoCard(space_files(name)[1].read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", NAMES)
def test_card_is_complete_and_its_examples_run(name):
    card, module = card_of(name), load(name)
    front = card.data.to_dict()
    assert (front["sdk"], front["app_file"]) == ("gradio", "app.py")
    assert front["tags"] == ["evaluate", "metric"]
    assert len(front["short_description"]) <= 60
    headings = re.findall(r"^###? (.*)", card.text, re.MULTILINE)
    assert headings == [*SECTIONS, "Limitations and Bias", "Citation"]
    assert module.citation in card.text
    namespace = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", card.text, re.DOTALL)), namespace)
    for key in [*namespace["result"], *module.features]:
        assert f"`{key}`" in card.text


@pytest.mark.parametrize("name", NAMES)
def test_load_touches_no_network(name, monkeypatch):
    calls = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address: calls.append(address))
    monkeypatch.setattr(socket.socket, "connect", lambda *address: calls.append(address))
    assert load(f"iaeval/{name}").name == name
    assert not calls


@pytest.mark.parametrize("name", NAMES)
def test_a_space_s_app_has_its_module_s_boxes(name):
    pytest.importorskip("gradio")
    app = runpy.run_path(str(space_files(name)[2]))["demo"]
    (compute,) = [event for event in app.fns.values() if event.api_name == name]
    assert [box.label for box in compute.inputs] == [field.label for field in DEMOS[name].fields]
    assert {field.keyword for field in DEMOS[name].fields} >= set(load(name).features)


def test_no_example_loads_a_module_from_the_namespace_that_is_not_ours():
    root = Path(__file__).parents[2]
    pages = [*root.glob("docs/*.md"), *root.glob("evaluate_modules/*/*.md"), root / "README.md"]
    assert [page for page in pages if 'evaluate.load("iaeval/' in page.read_text("utf-8")] == []


@pytest.mark.parametrize("row", ["0.6 0.4", "0.6\t0.4\r", " .6, .4", "6e-1,0.4"])
def test_a_table_is_read_as_it_is_typed_or_pasted(row):
    assert "for 100% of" in answer("sufficiency", [f"{row}\n{row}\n", "1 0\n1 0"])


@pytest.mark.parametrize(
    ("name", "boxes", "message"),
    [
        (
            "stability",
            ["0,5 0,3", "a"],
            "Influence scores: Line 1 has '5 0', which is not a number",
        ),
        ("stability", ["1 nan", "a"], "'nan', which is not a number"),
        ("stability", ["1 2\n3", "a\nb"], "Line 1 has 2 numbers, but line 2 1"),
        ("stability", ["1 2\n3 4", "a\n\nb"], "Test texts: Line 2 is empty. Type one"),
        ("stability", ["1 2\n3 4", "a"], "“Influence scores” has 2, “Test texts” has 1"),
        ("sufficiency", ["1 0\n2 1", "1 0\n1 0"], "probabilities”, line 2, is .* sum to 1"),
        ("completeness", ["1 0.5", "1"], "classes”, line 1, number 2, is 0.5"),
        ("faithfulness", ["1 2", "0\n1\n2\n1", "1 2 3 4"], "“Subsets”, line 3, must name"),
        ("edit_shapley", ["a", "word " * 999], "Correction: .* This page takes"),
    ],
)
def test_wrong_input_names_its_box(name, boxes, message):
    with pytest.raises(InputError, match=message):
        answer(name, boxes)
