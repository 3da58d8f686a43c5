import re
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

each_notebook = pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem
)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def outputs(notebook):
    return [output for cell in code_cells(notebook) for output in cell.outputs]


@each_notebook
def test_it_runs_on_a_small_budget(path, tmp_path, monkeypatch):
    monkeypatch.setenv("NSIM_QUICK", "1")
    monkeypatch.delenv("NSIM_DATA", raising=False)
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, 4)
    client = NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}})
    # Whichever Python the user's kernel named python3 is, the notebook must run on this one.
    client.km = client.create_kernel_manager()
    client.km.kernel_spec.argv[0] = sys.executable
    client.execute(cleanup_kc=True)
    assert any("image/png" in output.get("data", {}) for output in outputs(notebook))


@each_notebook
def test_it_is_stored_with_the_outputs_of_one_clean_run(path):
    notebook = nbformat.read(path, 4)
    counts = [cell.execution_count for cell in code_cells(notebook)]
    assert counts == list(range(1, len(counts) + 1))
    assert path.stat().st_size < 600_000
    for output in outputs(notebook):
        assert output.output_type != "error" and output.get("name") != "stderr"
        text = output.get("text") or output.data.get("text/plain", "")
        assert not re.search(r"(?<!\w)/\w+/\w+|[A-Z]:\\", text), "a local path"
