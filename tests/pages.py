"""What every page must pass in a real browser."""

from pathlib import Path

from axe_playwright_python.sync_playwright import Axe


def check_page(browser, file):
    """At 390 px in both themes: no sideways scrolling, no error, no serious finding of axe-core.

    It returns the page's text, with every `details` open.
    """
    page, errors = browser.new_page(viewport={"width": 390, "height": 844}), []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.goto(Path(file).resolve().as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert not errors
    for theme in ("light", "dark"):
        page.emulate_media(color_scheme=theme)
        findings = {
            finding["id"]: finding["nodes"][0]["html"]
            for finding in Axe().run(page).response["violations"]
            if finding["impact"] in ("serious", "critical")
        }
        assert not findings, theme
    text = page.inner_text("body")
    page.close()
    return text
