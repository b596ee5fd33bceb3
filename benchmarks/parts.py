"""What each part of the fit and the predictor adds: `python benchmarks/parts.py`.

A third of the linked clones lose their barcode and their late cells, and their fates are predicted.
"""

import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import pandas as pd
from anndata import AnnData
from report import publish
from simulated import Course
from sklearn.metrics import r2_score
from studies import LARRY, barcoded_larry, subsets, without_barcodes

import cell2state_sc as c2s
from cell2state_sc._core.embed import auto, tuning
from cell2state_sc._core.predict import family, links, predictor, prior, stack

N_SEEDS = 8
OF_PREDICTOR = {
    "The late cells' look": patch.object(prior.Prior, "guess", lambda *_: None),
    "The link to shares": patch.object(family.Fates, "link", lambda *_: links.Curve.between(0, 1)),
    "The vote on the mix": patch.object(stack, "_mix", lambda m, t, _: np.full((len(m), len(t.is_rare)), 1 / len(m))),
    "The embedding": patch.object(predictor, "predictive_part", lambda rows, _: 0 * rows),
}
OF_FIT = {
    "The learned metric": patch.object(tuning, "stretch", lambda X, own, _: np.eye(own.metric.shape[1], dtype="f4")),
    "Repeated deals": patch.object(auto, "_n_repeats", lambda *_: 1),
}


def studies() -> Iterator[tuple[str, AnnData, dict]]:
    yield from ((name, *study) for name, study in subsets().items())
    larry = barcoded_larry()
    early = larry.obs["clone"][larry.obs["day"] == 2].unique()
    yield "LARRY layout", larry[larry.obs["clone"].isin(early[:600])].copy(), LARRY
    for n_cells in (700, 3500):
        course = Course.draw(n_cells)
        obs = course.obs().rename(columns={"fate": "cell_type"}).astype({"clone": str})
        yield f"{n_cells:,} simulated cells", AnnData(obs=obs, obsm={"X_pca": course.pcs()}), {"target": [6]}


def scores(adata: AnnData, options: dict, seed: int) -> dict[str, float]:
    obs = adata.obs.astype({"clone": object, "cell_type": object})
    is_late = obs["day"].isin(options["target"])
    is_early = obs["day"] == options["source"] if "source" in options else obs["day"] < min(options["target"])
    shares = pd.crosstab(obs["clone"][is_late], obs["cell_type"][is_late], normalize="index")
    linked = shares.index.intersection(obs["clone"][is_early].dropna())
    hidden = np.random.default_rng(seed).choice(linked, len(linked) // 3, replace=False)
    test = obs["clone"][is_early & obs["clone"].isin(hidden)]
    train = without_barcodes(adata, hidden)[~(is_late & obs["clone"].isin(hidden))].copy()

    def score() -> float:
        c2s.tl.predict(train, "cell_type")
        found = c2s.get.prediction(train, "cell_type").reindex(test.index, columns=shares.columns, fill_value=0)
        weights = 1 / test.map(test.value_counts())
        return r2_score(shares.loc[test], found, sample_weight=weights, multioutput="variance_weighted")

    found = {}
    for name, change in (OF_FIT | {"All": nullcontext()}).items():
        with change:
            c2s.tl.cell2state(train, "clone", "day", rng=seed, **options)
        found[name] = score()
    for name, change in OF_PREDICTOR.items():
        with change:
            found[name] = score()
    return found


def table() -> pd.DataFrame:
    columns = {
        name: pd.DataFrame(scores(adata, options, seed) for seed in range(N_SEEDS)).mean()
        for name, adata, options in studies()
    }
    r2 = pd.DataFrame(columns)
    gains = (r2.loc["All"] - r2.drop("All")).map("{:+.3f}".format)
    return pd.concat([r2.loc[["All"]].map("{:.3f}".format).rename({"All": "R² with all parts"}), gains])


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)  # Fits without signal say so.
    publish("accuracy.md", "parts", table().replace("-", "−", regex=True))
