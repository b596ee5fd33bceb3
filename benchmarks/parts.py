"""What each part of the fit and the predictor adds: `python benchmarks/parts.py`.

A third of the linked clones lose their barcode and their late cells, and their fates are predicted.
"""

import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any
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
from cell2state_sc._core.predict import family, links, predictor, prior, stack, target

N_SEEDS = 8
OF_PREDICTOR = {
    "The late cells' look": patch.object(prior.Prior, "guess", lambda *_: None),
    "The link to shares": patch.object(family.Fates, "link", lambda *_: links.Curve.between(0, 1)),
    "The vote on the mix": patch.object(stack, "_mix", lambda m, t, _: np.full((len(m), len(t.is_rare)), 1 / len(m))),
    "The embedding": patch.object(predictor, "predictive_part", lambda rows, _: 0 * rows),
    "The step for rare outcomes": patch.object(family, "with_steps", lambda link, *_: link),
    "Their own mix": patch.object(target.Target, "is_rare", property(lambda own: np.zeros(len(own.columns), bool))),
    "Sampling their lookalikes": patch.object(target, "lookalikes", lambda seen, _: np.ones(len(seen.weights))),
}
OF_FIT = {
    "The learned metric": patch.object(tuning, "stretch", lambda X, own, _: np.eye(own.metric.shape[1], dtype="f4")),
    "Repeated splits": patch.object(auto, "_n_repeats", lambda *_: 1),
}


def rare_state(n_clones: int = 60_000) -> AnnData:
    """One clone in 500 is in a state that makes 70% of a rare fate, and the others 0.1%. Each has two late cells."""
    rng = np.random.default_rng(0)
    is_rare, clone = np.arange(n_clones) % 500 == 0, np.tile(np.arange(n_clones), 3)
    is_late = np.arange(len(clone)) >= n_clones
    has_fate = is_late & (rng.random(len(clone)) < np.where(is_rare[clone], 0.7, 0.001))
    X = rng.normal(size=(len(clone), 20)).astype("f4")
    X[:, 1] += 6 * (is_rare[clone] & ~is_late)
    X[:, 2] += 6 * has_fate
    obs = {"clone": clone.astype(str), "day": 2 + 4 * is_late, "cell_type": np.where(has_fate, "rare", "common")}
    return AnnData(obs=pd.DataFrame(obs).rename(index=str), obsm={"X_pca": X})


def studies() -> Iterator[tuple[str, AnnData, dict]]:
    subset, options = subsets()["LARRY subset"]
    yield "20 clones of LARRY", subset, options | {"n_seen": 20}
    yield "LARRY subset", subset, options
    larry = barcoded_larry()
    early = larry.obs["clone"][larry.obs["day"] == 2].unique()
    yield "LARRY layout", larry[larry.obs["clone"].isin(early[:600])].copy(), LARRY
    course = Course.draw(3500)
    obs = course.obs().rename(columns={"fate": "cell_type"}).astype({"clone": str})
    yield "Simulated", AnnData(obs=obs, obsm={"X_pca": course.pcs()}), {"target": [6]}
    yield "A rare state", rare_state(), {"target": [6]}


def scores(adata: AnnData, seed: int, n_seen: int | None = None, **options: Any) -> dict[str, float]:
    """With `n_seen` clones, as in a pilot, the late cells of the others stay without their barcode."""
    obs = adata.obs.astype({"clone": object, "cell_type": object})
    is_late = obs["day"].isin(options["target"])
    is_early = obs["day"] == options["source"] if "source" in options else obs["day"] < min(options["target"])
    shares = pd.crosstab(obs["clone"][is_late], obs["cell_type"][is_late], normalize="index")
    linked = shares.index.intersection(obs["clone"][is_early].dropna())
    hidden = np.random.default_rng(seed).choice(
        linked, len(linked) - n_seen if n_seen else len(linked) // 3, replace=False
    )
    test = obs["clone"][is_early & obs["clone"].isin(hidden)]
    train = without_barcodes(adata, hidden)[~(is_late & obs["clone"].isin(hidden)) | bool(n_seen)].copy()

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
        name: pd.DataFrame(scores(adata, seed, **options) for seed in range(N_SEEDS)).mean()
        for name, adata, options in studies()
    }
    r2 = pd.DataFrame(columns)
    gains = (r2.loc["All"] - r2.drop("All")).map("{:+.3f}".format)
    return pd.concat([r2.loc[["All"]].map("{:.3f}".format).rename({"All": "R² with all parts"}), gains])


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)  # Fits without signal say so.
    publish("accuracy.md", "parts", table().replace("-", "−", regex=True))
