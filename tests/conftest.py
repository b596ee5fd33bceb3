import os
import sys
from pathlib import Path

# The workers have a core each. They and their subprocesses inherit these, which libraries read as they load.
os.environ.update({f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")})
if "numba" not in sys.modules:  # With `-n 0` a plugin may have loaded it, and it then refuses a change.
    os.environ["NUMBA_NUM_THREADS"] = "1"
os.environ["VECLIB_MAXIMUM_THREADS"] = "1"

import matplotlib
import planted
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

import cell2state_sc as c2s
from cell2state_sc._core.compute import threads

threadpool_limits(1)  # With `-n 0` a plugin may have loaded NumPy already.
matplotlib.use("Agg")
settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")


@pytest.fixture
def one_fold_assignment():
    """For modules that test what is built on the maps, and not how steady those are."""
    with planted.one_fold_assignment():
        yield


@pytest.fixture
def two_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")  # for a BLAS that threadpoolctl cannot see
    threads.n_cores()  # Loads SciPy's BLAS, so that the limit reaches it.
    with threadpool_limits(2):
        assert threads.n_cores() == 2
        yield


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
def quickly_fitted():
    """To compare another `planted.quick_fit` with. Do not change it."""
    return planted.quick_fit(planted.states())


@pytest.fixture(scope="session")
def no_signal_once():
    with pytest.warns(UserWarning, match="does not predict.*no vertices are named"):
        return planted.fit(planted.shuffled(planted.states()))


@pytest.fixture
def no_signal(no_signal_once):
    return no_signal_once.copy()


@pytest.fixture(scope="session")
def simulated_once():
    import scanpy as sc  # At the top it would hold up the start of the workers.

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
