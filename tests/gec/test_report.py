import csv
import io
import json
import re

import pytest
from pages import check_page
from rich.console import Console

from iaeval_captum.gec.corpus import from_texts, read_corpus
from iaeval_captum.gec.report.page import gec_html
from iaeval_captum.gec.report.spreadsheet import edits_csv
from iaeval_captum.gec.report.terminal import notes, print_sentence, print_summary
from iaeval_captum.gec.report.values import number
from iaeval_captum.gec.run import run_gec
from iaeval_captum.report.terminal import print_notes

MARKUP = "</script><b>[bold]x[/bold]\x1b[2J"


class FirstWords:
    """The length of the first four words."""

    def score(self, sources, hypotheses):
        return [len("".join(text.split()[:4])) for text in hypotheses]

    def truncated(self, sources, hypotheses):
        return [len(text.split()) > 4 for text in hypotheses]


def results_of(source, correction, name="system", metric=None, **options):
    corpus = from_texts(name, [source], {name: [correction]}, [[correction]])
    return run_gec(corpus, {name: metric or FirstWords()}, save=False, **options)


def printed(show, results, width=200):
    console = Console(file=io.StringIO(), width=width, color_system=None)
    show(results, console)
    return console.file.getvalue()


def csv_rows(results):
    return list(csv.DictReader(io.StringIO(edits_csv(results).removeprefix("\ufeff"))))


def page_data(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


def test_values_stand_under_their_edits():
    results = results_of("He go to schools", "He goes to school")
    source, correction, values = printed(print_sentence, results["sentences"][0]).splitlines()[:3]
    assert source.index("go") == correction.index("goes") == values.index("+2.000")
    assert source.index("schools") == values.index("-1.000")
    assert correction.index("ΔM") == values.index("+1.000")


def test_a_long_sentence_wraps_without_losing_an_edit():
    source = " ".join(f"word{i}x and then" for i in range(12))
    results = results_of(source, source.replace("x", "y"))
    text = printed(print_sentence, results["sentences"][0], width=50)
    assert all(f"word{i}x" in text and f"word{i}y" in text for i in range(12))


def test_users_text_stays_text():
    results = results_of("a b", f"a {MARKUP}", name=MARKUP)
    page = gec_html(results)
    assert page.count("</script>") == 2 and "<b>[bold]" not in page
    assert page_data(page)[0]["correction"] == f"a {MARKUP}"
    for text in printed(print_sentence, results["sentences"][0]), printed(print_summary, results):
        assert "\x1b" not in text and "[bold]x[/bold]\\x1b" in text


def test_the_page_needs_no_other_file():
    assert not re.search(r'src=|href="[^#]|url\(|@import', gec_html(results_of("a", "b")))


def test_a_spreadsheet_runs_no_text_as_a_formula():
    (row,) = csv_rows(results_of('=1+1 "猫", long', '=1+1 "猫", no', name="@name"))
    assert (row["system"], row["source"]) == ("'@name", '\'=1+1 "猫", long')
    assert float(row["attribution"]) == -2


def test_an_edit_past_the_cut_is_never_shown_as_zero():
    results = results_of("a - b - c", "aa - b - cc")
    assert [(row["attribution"], row["past_cut"]) for row in csv_rows(results)] == [
        ("1.0", "False"),
        ("", "True"),
    ]
    assert "not read" in printed(print_sentence, results["sentences"][0])
    assert "stops reading before 1 of the 2 edits" in printed(print_notes, notes(results))
    assert page_data(gec_html(results))[0]["metrics"][0]["shown"][1][0] == "not read"


def test_interactions_name_both_edits():
    def both(sources, hypotheses):
        return [text == "A - B" for text in hypotheses]

    results = results_of("a - b", "A - B", metric=both, interactions=True)
    assert "+1.0000 for [a → A] with [b → B]" in printed(print_sentence, results["sentences"][0])


@pytest.mark.parametrize("texts", [("same", "same"), ("", ""), ("", "new"), ("old", "")])
def test_empty_and_unchanged_sentences_are_shown(texts):
    results = results_of(*texts)
    assert "Faithfulness" in printed(print_summary, results)
    assert "ΔM" in printed(print_sentence, results["sentences"][0])
    assert (
        len(page_data(gec_html(results))[0]["edits"])
        == len(csv_rows(results))
        == len(set(texts)) - 1
    )


@pytest.mark.parametrize(
    ("value", "scale", "text"),
    [(12.254, 474, "+12.25"), (-0.03261, 0.36, "-0.0326"), (2e-9, 3e-9, "+2e-09"), (0.0, 5, "0")],
)
def test_decimals_suit_the_scale_of_the_metric(value, scale, text):
    assert number(value, scale) == text


def length(sources, hypotheses):
    return list(map(len, hypotheses))


def test_the_key_is_on_a_phones_first_screen_and_the_page_works(browser, tmp_path):
    sample = read_corpus()
    systems = {name: [s.correction for s in own] for name, own in sample.systems.items()}
    markup = "<img src=x onerror=alert(1)>"
    systems[markup] = [f"{markup} {text}" for text in sample.sources]
    corpus = from_texts("sample", sample.sources, systems, [systems["careful"]])
    run_gec(corpus, {"length": length, "first": FirstWords()}, out=tmp_path)
    text = check_page(browser, tmp_path / "report.html")
    for words in markup, "Differences between systems", "Where metrics disagree", "metric:length|":
        assert words in text

    page = browser.new_page(viewport={"width": 390, "height": 664})
    page.goto((tmp_path / "report.html").as_uri())
    box, key = page.locator("#key").bounding_box(), page.inner_text("#key")
    assert box["y"] + box["height"] < 664
    for words in "Blue raises", "Orange lowers", "✓", "PUNCT\xa0punctuation", "M\xa0missing":
        assert words in key
    page.select_option("[name=system]", markup)
    assert "<img" in page.locator(".sentence ins").first.inner_text()
    assert page.locator("img").count() == 0
    page.select_option("[name=system]", "")
    everything = page.inner_text("#count")
    page.select_option("[name=show]", "opposed")
    assert page.inner_text("#count") != everything
    page.close()
