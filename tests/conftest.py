import os
from pathlib import Path

import matplotlib
import planted
import pytest
import scanpy as sc
from hypothesis import settings

import cell2state_sc as c2s

matplotlib.use("Agg")
settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")


@pytest.fixture
def data_folder():
    if not os.environ.get("CELL2STATE_DATA"):
        pytest.skip("set CELL2STATE_DATA to a folder with the public data")
    return Path(os.environ["CELL2STATE_DATA"])


@pytest.fixture
def raw():
    return planted.states()


@pytest.fixture(scope="session")
def fitted_once():
    return planted.fit(planted.states())


@pytest.fixture
def fitted(fitted_once):
    return fitted_once.copy()


@pytest.fixture(scope="session")
def simulated_once():
    adata = c2s.datasets.simulate(n_clones=600)
    adata.layers["counts"] = adata.X.copy()
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    sc.pp.pca(adata, n_comps=20)
    return planted.fit(adata)


@pytest.fixture
def simulated(simulated_once):
    """Counts, preprocessed and fitted."""
    return simulated_once.copy()
