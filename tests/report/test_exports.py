import csv
import io
import json
import shutil
import string
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from iaeval_captum.report.comparison import comparison_sections
from iaeval_captum.report.exports import as_csv, as_latex, as_markdown
from iaeval_captum.report.study import study_tables
from iaeval_captum.report.tables import Cell, Row, Table


def table(text):
    cells = [Cell(text), Cell("-1.2", "-2.0 to 0.1", (-1.23, -2.0, 0.1))]
    return [Table(text, ["Method", text, "S% ↑"], [Row([text], cells)])]


def test_csv_has_unrounded_numbers_and_no_formulas():
    lines = list(csv.reader(io.StringIO(as_csv(table("=1+1")))))
    assert lines[1] == ["'=1+1"] * 4 + ["", ""]
    assert lines[2][2:] == ["S% ↑", "-1.23", "-2.0", "0.1"]


@given(st.text("a\\`*_[]()<>#|~&;!-", min_size=1))
def test_markdown_renders_text_as_it_is(text):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(as_markdown(table(text)))
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {part.type for cell in cells for part in cell} == {"text"}
    assert ["".join(part.content for part in cell) for cell in cells].count(text) == 4


def test_latex_escapes_commands_and_line_breaks():
    lines = as_latex(table("[\\input{x}] 5%&\n")).splitlines()
    safe = r"{[}\textbackslash{}input\{x\}{]} 5\%\&\textbackslash{}n"
    assert rf"{safe} & {safe} & $-$1.2 \\[-2pt]" in lines
    assert r" &  & {\scriptsize $-$2.0 to 0.1} \\" in lines
    assert rf"Method & {safe} & S\% $\uparrow$ \\" in lines


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no pdflatex")
def test_latex_compiles_and_fits_the_page(tmp_path):
    results = json.loads((Path(__file__).parents[1] / "stored/run-1/results.json").read_bytes())
    wordy = Table("Texts", ["Row", "Text"], [Row(["1"], [Cell(" ".join(string.punctuation * 9))])])
    runs = {"runs": {f"a-long-name-of-a-base-model-{n}": results for n in (1, 2)}}
    compared = [own for section in comparison_sections(runs) for own in section.tables]
    body = as_latex([*study_tables(results), *compared, wordy, *table("^^5c\\input{x}%")])
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(rf"{start}{body}\end{{document}}", encoding="utf-8")
    command = ["pdflatex", "-no-shell-escape", "-halt-on-error", "paper.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL)
    assert run.returncode == 0 and b"Overfull" not in run.stdout, run.stdout
