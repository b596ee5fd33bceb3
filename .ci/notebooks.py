"""Run the tutorials, and fail on an error, a warning or no figure: `python .ci/notebooks.py [--write] [NAME ...]`."""

import os
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NEED_DATA = ("2_larry", "3_biddy", "8_one_time", "9_following_clones")
os.environ.pop("MPLBACKEND", None)  # Agg would silently drop the figures.

for path in sorted((Path(__file__).parents[1] / "tutorials").glob("*.ipynb")):
    if (chosen := [word for word in sys.argv[1:] if word != "--write"]) and path.stem not in chosen:
        continue
    if path.stem in NEED_DATA and not os.environ.get("CELL2STATE_DATA"):
        print(f"{path.name}: skipped, as CELL2STATE_DATA is not set")
        continue
    notebook = nbformat.read(path, 4)
    with tempfile.TemporaryDirectory() as folder:
        NotebookClient(notebook, timeout=900, record_timing=False, resources={"metadata": {"path": folder}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    if stray := [output.text for output in outputs if "Warning" in output.get("text", "")]:
        sys.exit(f"{path.name}: {''.join(stray)}")
    if not (n_figures := sum("image/png" in output.get("data", {}) for output in outputs)):
        sys.exit(f"{path.name}: no figure")
    if "--write" in sys.argv:
        nbformat.write(notebook, path)
    print(f"{path.name}: ran, with {n_figures} figures")
