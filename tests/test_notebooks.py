"""Each notebook of the manual runs, and shows what its text says."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "docs" / "notebooks").glob("*.ipynb"))

#: Code that is run after a notebook's last cell.
CLAIMS = {
    "wrong-prediction": """
(found,) = results["predictions"]
assert found["predicted"] == "negative" and found["for"][0]["text"][0] in slips
assert found["verification"]["fall"] > 2 * max(found["verification"]["random_falls"])
""",
    "lora-answer": """
(found,) = explain_predictions("Cora lives in", target="Cairo", **options)["predictions"]
assert found["for"][0]["text"] == ["Cora lives in", " Cairo."]
""",
}


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_shows_tables(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(CLAIMS.get(path.stem, "")))
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("<table" in output.get("data", {}).get("text/html", "") for output in outputs)
