"""Run one method once, in its own process: `python methods.py METHOD N_CELLS`. Prints a line of JSON.

Half of the clones lose their barcode. Each method gives fate probabilities for the early cells.
"""

import json
import sys
import tempfile
import time
import warnings

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData
from simulated import N_FATES, Course
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score

FATES = [f"F{i}" for i in range(N_FATES)]


def cell2state(X: np.ndarray, obs: pd.DataFrame) -> np.ndarray:
    import cell2state_sc as c2s

    adata = AnnData(obs=obs, obsm={"X_pca": X})
    c2s.tl.cell2state(adata, "clone", "day")
    c2s.tl.predict(adata, "fate")
    return c2s.get.prediction(adata, "fate")[FATES].to_numpy()


def cospar(X: np.ndarray, obs: pd.DataFrame) -> np.ndarray:
    import cospar as cs

    cs.settings.data_path, cs.settings.figure_path = tempfile.mkdtemp(dir="."), "."  # no cached similarities
    cs.settings.verbosity = 0
    rows = np.flatnonzero(obs["clone"] >= 0)
    clones = sp.csr_matrix(
        (np.ones(len(rows)), (rows, pd.factorize(obs["clone"].iloc[rows])[0])),
        (len(X), obs["clone"].iloc[rows].nunique()),
    )
    times, states = obs["day"].astype(str).to_numpy(), obs["fate"].astype(str).to_numpy()
    adata = cs.pp.initialize_adata_object(
        AnnData(sp.csr_matrix(np.abs(X))), X_clone=clones, X_pca=X, X_emb=X[:, :2], time_info=times, state_info=states
    )
    adata = cs.tmap.infer_Tmap_from_multitime_clones(
        adata, ["2", "6"], "6", smooth_array=[2, 2, 2], save_subset=False, extend_Tmap_space=True
    )
    cs.tl.fate_map(adata, FATES, method="sum")
    maps = adata.obs[[f"fate_map_transition_map_{fate}" for fate in FATES]].to_numpy()[times == "2"]
    maps = np.nan_to_num(maps) + 1e-12
    return maps / maps.sum(1, keepdims=True)


def kernel_cca(X: np.ndarray, obs: pd.DataFrame) -> np.ndarray:
    """Each descendant is paired with one of its ancestors, and a ridge regression reads the fates out."""
    from deeptime.decomposition import KernelCCA
    from deeptime.kernels import GaussianKernel

    cells = obs.assign(row=np.arange(len(obs))).query("clone >= 0")
    pairs = cells.query("day == 6").merge(cells.query("day == 2"), on="clone", suffixes=("", "_early"))
    pairs = pairs.sample(frac=1, random_state=0).drop_duplicates("row")
    early, late = X[pairs["row_early"]].astype("f8"), X[pairs["row"]].astype("f8")
    kernel = GaussianKernel(np.sqrt(early.var(0).sum()))
    model = KernelCCA(kernel, n_eigs=8, epsilon=30).fit((early, late)).fetch_model()
    readout = RidgeCV(np.logspace(-6, 2, 9)).fit(model.transform(early).real, pd.get_dummies(pairs["fate"])[FATES])
    return readout.predict(model.transform(X[obs["day"] == 2].astype("f8")).real)


def run(method: str, n_cells: int) -> dict[str, float]:
    course = Course.draw(n_cells)
    hidden, early = course.clone % 2 == 1, course.fate < 0
    X, obs = course.pcs(), course.obs(~hidden)
    start = time.perf_counter()
    predicted = {"cell2state": cell2state, "CoSpar": cospar, "KernelCCA": kernel_cca}[method](X, obs)[hidden[early]]
    seconds, truth = time.perf_counter() - start, course.law[course.clone[hidden & early]]
    # The second score forgives miscalibration: it takes the best linear correction, found from the truth.
    corrected = RidgeCV().fit(predicted, truth).predict(predicted)
    return {"seconds": seconds, "r2": r2_score(truth, predicted), "corrected": r2_score(truth, corrected)}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run(sys.argv[1], 600)  # Imports and compilation are not timed.
    print("\n" + json.dumps({name: float(value) for name, value in run(sys.argv[1], int(sys.argv[2])).items()}))
