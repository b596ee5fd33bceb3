"""The shape of the package, and the examples in its docstrings."""

import doctest
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest
import scanpy as sc

import cell2state_sc as c2s

PUBLIC = {
    f"{space}.{name}": getattr(getattr(c2s, space), name)
    for space in c2s.__all__
    for name in getattr(c2s, space).__all__
}
MAY_IMPORT = {"_core": set(), "_adapter": {"_core"}} | dict.fromkeys(c2s.__all__, {"_core", "_adapter"})
MAY_IMPORT["pl"] = {"_core", "_adapter", "get", "tl"}


@pytest.mark.parametrize("name", PUBLIC)
def test_signature_and_docstring(name):
    parameters = inspect.signature(PUBLIC[name]).parameters.values()
    assert sum(parameter.kind != parameter.KEYWORD_ONLY for parameter in parameters) <= 3
    headings = re.findall(r"^(\w+(?:, \w+)*)\n    ", inspect.getdoc(PUBLIC[name]), re.MULTILINE)
    assert {parameter.name for parameter in parameters} <= set(", ".join(headings).split(", "))


@pytest.mark.parametrize("name", PUBLIC)
def test_example(name, simulated, request):
    """An example starts from the fitted `adata` that the API page describes."""
    names = {"adata": simulated, "c2s": c2s, "sc": sc}
    (test,) = doctest.DocTestFinder().find(PUBLIC[name], globs=names)
    if re.search(r"datasets\.(larry|biddy|gene_sets)\(", "".join(example.source for example in test.examples)):
        request.getfixturevalue("data_folder")
    failed, attempted = doctest.DocTestRunner().run(test)
    assert attempted and not failed


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_run_one_way(layer):
    for path in (Path(c2s.__file__).parent / layer).glob("*.py"):
        assert set(re.findall(r"from \.\.(\w+)", path.read_text())) <= MAY_IMPORT[layer], path
        assert layer != "_core" or "anndata" not in path.read_text()


def test_importing_loads_nothing_heavy():
    code = "import sys, anndata; before = set(sys.modules); import cell2state_sc; print(*set(sys.modules) - before)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    heavy = {"scanpy", "matplotlib", "sklearn", "umap", "pydeseq2", "pooch", "plotly", "dask", "numba", "scipy.stats"}
    assert not heavy & set(loaded)
