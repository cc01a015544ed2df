import io
import json
from pathlib import Path

import pytest
from pages import check_page
from rich.console import Console

from iaeval_captum.report.comparison import comparison_html
from iaeval_captum.report.measures import BY_KEY
from iaeval_captum.report.method_tables import method_cell
from iaeval_captum.report.study import print_study, study_html
from iaeval_captum.study.compare import read_study

STORED = Path(__file__).parents[1] / "stored"
HOSTILE = "</script><img src=x>\x1b[2J[bold]$\\frac$ =1+1" + "w" * 80


@pytest.fixture
def results(tmp_path):
    """A stored run, with markup in a method's name, the labels, the texts and the title."""
    text, marked = (STORED / "run-1-seeds/results.json").read_text("utf-8"), json.dumps(HOSTILE)
    for old in '"fs"', '"positive"', '"train.tsv"':
        text = text.replace(old, marked)
    text = text.replace('"text": [', f'"text": [{marked}, ')
    (tmp_path / "results.json").write_text(text, "utf-8")
    return read_study(tmp_path)


def test_the_page_is_self_contained_and_keeps_text_as_text(results, browser, tmp_path):
    page = study_html(results)
    assert "<img" not in page and "href=" not in page
    (tmp_path / "report.html").write_text(page, "utf-8")
    assert "</script><img src=x>" in check_page(browser, tmp_path / "report.html")


def test_the_terminal_and_a_notebook_keep_text_as_text(results):
    output = io.StringIO()
    print_study(results, Console(file=output, width=400))
    assert "\x1b" not in output.getvalue()
    assert "\\x1b[2J[bold]" in output.getvalue()
    assert "&lt;img src=x&gt;" in results._repr_html_()
    assert "<img" not in results._repr_html_()


def test_the_verdict_is_on_the_first_screen_and_the_keyboard_opens_the_details(browser):
    page = browser.new_page(viewport={"width": 390, "height": 667})
    page.set_content(study_html(read_study(STORED / "run-1")))
    box = page.locator(".verdict").bounding_box()
    assert box["y"] + box["height"] < 667
    overflow = "boxes => Math.max(...boxes.map(box => box.scrollWidth - box.clientWidth))"
    assert page.eval_on_selector_all(".scroll", overflow) == 0
    for _ in range(page.locator(".scroll").count() + 2):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.locator("details[open]").count() == 2


def test_a_figure_is_marked_unless_it_beats_every_control_in_its_direction(results):
    for tests in results["comparisons"].values():
        for test in tests:
            test.update(difference=1.0, p_holm=0.01 if test["first"] == "gs" else 0.06)
    assert method_cell(results, BY_KEY["cosine"], "gs")[3:6] == (1, "", "")
    assert method_cell(results, BY_KEY["levenshtein"], "gs").reached_by
    assert method_cell(results, BY_KEY["sufficiency"], HOSTILE).reached_by == "same_label"
    assert not method_cell(results, BY_KEY["purity"], HOSTILE).reached_by


def test_a_comparison_of_format_1_opens_whole():
    saved = read_study(STORED / "compare-1")
    assert saved == json.loads((STORED / "compare-1/results.json").read_bytes())
    figure = next(iter(saved["runs"].values()))["analyses"]["lds"]["methods"]["gs"]["lds"]["mean"]
    assert f"{figure:.3f}" in comparison_html(saved)
    assert f"{figure:.3f}" in saved._repr_html_()
