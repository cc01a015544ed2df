"""`iaeval app`, driven by a real browser."""

import os
import re
import socket
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest
from typer.testing import CliRunner

from iaeval_captum.cli import app
from iaeval_captum.hub.demos import DEMOS

pytest.importorskip("gradio")
expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "<img src=x onerror=alert(1)>"
#: What each app says of its example, and something wrong to type in its first box.
CASES = {
    "edit_shapley": ("What mattered most was changing “", "word " * 999),
    "faithfulness": ("Datamodeling score (LDS) 0.9", MARKUP),
    "sufficiency": ("the same class for 50% of the test examples", "2 -1\n0 1"),
    "completeness": ("Completeness 83.3", "1 0"),
    "stability": ("Rank correlation 0.80", "4 3\n1"),
    "plausibility": ("Similarity of meaning 0.", "One text.\nAnd another."),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
    command = [sys.executable, "-c", "from iaeval_captum.cli import app; app()", "app"]
    command += ["--no-browser", "--port", str(port)]
    # The command's own address wins over Gradio's variable.
    options = {"env": os.environ | {"GRADIO_SERVER_NAME": "127.0.0.2"}, "stdout": subprocess.PIPE}
    with psutil.Popen(command, cwd=tmp_path_factory.mktemp("app"), text=True, **options) as process:
        try:
            process.url = f"http://127.0.0.1:{port}/"
            assert process.url in process.stdout.readline()
            yield process
        finally:
            process.kill()


@contextmanager
def opened(browser, server, width):
    """The page, which must ask no other host for anything, and raise no error."""
    page, requests, errors = browser.new_page(viewport={"width": width, "height": 800}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(server.url)
    yield page
    page.close()
    assert [url for url in requests if not url.startswith((server.url, "data:", "blob:"))] == []
    assert errors == []


def go_to(page, title):
    """At a phone's width, the last tabs are in a menu."""
    expect(page.get_by_role("tab").first).to_be_visible(timeout=60_000)
    tab = page.get_by_role("tab", name=title)
    if not tab.is_visible():
        page.locator(".overflow-menu > button").click()
        tab = page.locator(".overflow-dropdown").get_by_role("button", name=title)
    tab.click()
    return page.get_by_role("tabpanel").filter(has=page.get_by_role("heading", name=title))


def compute(panel, text, expected):
    panel.get_by_role("textbox").first.fill(text)
    panel.get_by_role("button", name="Compute").click()
    expect(panel.locator(".answer").first).to_contain_text(expected, timeout=180_000)
    assert panel.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert panel.locator(".answer img").count() == 0


@pytest.mark.parametrize("width", [1280, 390])
def test_each_app_refuses_empty_and_wrong_input_and_goes_on(browser, server, width):
    pytest.importorskip("en_core_web_sm")
    with opened(browser, server, width) as page:
        for name, demo in DEMOS.items():
            panel, (good, wrong), first = go_to(page, demo.title), CASES[name], demo.fields[0]
            compute(panel, "", f"{first.label}: It is empty. {first.hint}")
            compute(panel, first.example, good)
            compute(panel, wrong, first.hint)
            expect(panel.get_by_role("alert")).to_contain_text(first.label)
        panel = go_to(page, "Edits")
        compute(panel, "She go to school every days.", "more fluent")
        assert panel.locator(".edit ins").all_inner_texts() == ["goes", "day"]
        for edit in panel.locator(".edit").all():
            colour = edit.evaluate("edit => getComputedStyle(edit).backgroundColor")
            red, _, blue = map(int, re.findall(r"\d+", colour))
            assert blue > red and float(edit.locator("small").inner_text()) > 0
        compute(panel, "She goes to school every day.", "no edit to judge")
        compute(panel, f"She goes {MARKUP} to school every day.", MARKUP)


def test_only_this_machine_can_reach_it(server):
    listening = [own.laddr.ip for own in server.net_connections() if own.status == "LISTEN"]
    assert listening == ["127.0.0.1"]


def test_an_unknown_name_lists_the_known_ones():
    result = CliRunner().invoke(app, ["app", "edits"])
    assert result.exit_code == 1 and "edit_shapley" in result.output
