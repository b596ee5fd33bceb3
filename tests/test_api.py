"""The shape of the package, and the examples in its docstrings."""

import doctest
import inspect
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import planted
import pytest
import scanpy as sc
from sklearn.neighbors import KNeighborsClassifier

import cell2state_sc as c2s

PUBLIC = {
    f"{space}.{name}": getattr(getattr(c2s, space), name)
    for space in c2s.__all__
    for name in getattr(c2s, space).__all__
}
CORE = [f"_core/{name}" for name in ("compute", "design", "infer", "embed", "clonal", "trees", "predict", "assess")]
LAYERS = [*CORE, "_adapter", "_io", "_store"]  # each may import from those before it
MAY_IMPORT = {layer: LAYERS[: i + 1] for i, layer in enumerate(LAYERS)}
MAY_IMPORT |= {space: [*LAYERS, space] for space in c2s.__all__}
MAY_IMPORT["pl"] += ["get", "tl"]


@pytest.mark.parametrize("name", PUBLIC)
def test_signature_and_docstring(name):
    parameters = inspect.signature(PUBLIC[name]).parameters.values()
    assert sum(parameter.kind != parameter.KEYWORD_ONLY for parameter in parameters) <= 3
    headings = re.findall(r"^(\w+(?:, \w+)*)\n    ", inspect.getdoc(PUBLIC[name]), re.MULTILINE)
    assert {parameter.name for parameter in parameters} <= set(", ".join(headings).split(", "))
    assert not re.search(r"^ *\{\w+\}$", PUBLIC[name].__doc__, re.MULTILINE), "`@shared_docs` is missing"


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.umap] * (name == "tl.umap")) for name in PUBLIC]
)
def test_example(name, simulated, request):
    """An example starts from the fitted `adata` that the API page describes."""
    names = {"adata": simulated, "c2s": c2s, "sc": sc}
    (test,) = doctest.DocTestFinder().find(PUBLIC[name], globs=names)
    if re.search(r"datasets\.(larry|biddy|gene_sets)\(", "".join(example.source for example in test.examples)):
        request.getfixturevalue("data_folder")
    failed, attempted = doctest.DocTestRunner().run(test)
    assert attempted and not failed


@pytest.mark.umap
@pytest.mark.filterwarnings("ignore:.*(Tensorflow|not fully connected)")
def test_umap_keeps_states_together_and_leaves_the_users_alone(fitted):
    fitted.obsm["X_umap"] = np.ones((fitted.n_obs, 2))
    c2s.tl.umap(fitted)
    early, layout, state = planted.early(fitted), fitted.obsm["X_cell2state_umap"], fitted.obs["state"]
    assert KNeighborsClassifier().fit(layout[early], state[early]).score(layout[early], state[early]) > 0.95
    assert np.isnan(layout[~early]).all() and (fitted.obsm["X_umap"] == 1).all() and not fitted.obsp


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_run_one_way(layer):
    root = Path(c2s.__file__).parent
    paths = list((root / layer).rglob("*.py"))
    assert paths
    for path in paths:
        for dots, module in re.findall(r"from (\.+)([\w.]*) import", path.read_text()):
            place = path.parents[len(dots) - 1].joinpath(*module.split("."))
            is_plain_module = place == root or (place.parent == root and not place.is_dir())
            assert is_plain_module or any(place.is_relative_to(root / other) for other in MAY_IMPORT[layer]), path
        assert layer not in CORE or "anndata" not in path.read_text()


def test_importing_loads_nothing_heavy():
    code = "import sys, anndata; before = set(sys.modules); import cell2state_sc; print(*set(sys.modules) - before)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    heavy = {"scanpy", "matplotlib", "sklearn", "umap", "pydeseq2", "pooch", "plotly", "dask", "numba", "scipy.stats"}
    assert not heavy & set(loaded)


@pytest.mark.parametrize("name", c2s.pl.__all__)
def test_the_gallery_has_each_plot(name):
    docs = Path(__file__).parents[1] / "docs"
    assert re.search(rf"c2s\.pl\.{name}\(.*\n```\n\n.*gallery/{name}\.png", (docs / "gallery.md").read_text("utf-8"))
    assert (docs / "gallery" / f"{name}.png").exists(), "Run benchmarks/gallery.py."
