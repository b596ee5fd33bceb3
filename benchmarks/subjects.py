"""False and true findings with few subjects, and the time of their fit: `python benchmarks/subjects.py [TABLE ...]`."""

import sys
import time
import warnings

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData
from report import publish

import cell2state_sc as c2s

SUBJECTS = (4, 6, 12, 24)
N_NULLS, N_EFFECTS = 40, 20
EFFECT, SPREAD = 0.3, 0.15  # the mean effect of the state where there is one, and its spread between subjects
N_MARKERS, N_GENES, N_DIMENSIONS = 10, 200, 20
BY_SUBJECT = {"replicate_key": "subject", "subject_key": "subject"}


def study(n_subjects: int, effect: float, seed: int, *, mice: bool = False, median_size: int = 60) -> AnnData:
    """A state raises the share of one fate. In mice it always does, and by `effect` more in the second arm."""
    rng = np.random.default_rng(seed)
    is_second = np.arange(n_subjects) >= n_subjects / 2
    effects = rng.normal(0.2 + effect * is_second if mice else effect, SPREAD, n_subjects)
    subject = np.repeat(np.arange(n_subjects), rng.lognormal(np.log(median_size), 0.6, n_subjects).astype(int))
    state = rng.random(len(subject)) < rng.uniform(0.25, 0.55, n_subjects)[subject]
    share = rng.uniform(0.4, 0.6, n_subjects)[subject] + effects[subject] * (state - 0.5)
    early, late = (
        np.repeat(np.arange(len(state)), n) for n in (1 + rng.poisson(0.6, len(state)), rng.poisson(4, len(state)))
    )
    clone, fate = np.r_[early, late], rng.random(len(late)) < share[late]

    X = rng.normal(size=(len(clone), N_DIMENSIONS)) + 0.5 * rng.normal(size=(n_subjects, N_DIMENSIONS))[subject[clone]]
    X[:, :2] += 5 * np.r_[np.outer(state[early], [1, 0]), np.outer(fate, [0, 1])]
    means = rng.lognormal(0, 0.3, (n_subjects, N_GENES))[subject[clone]]
    means[:, :N_MARKERS] *= 1 + 3 * state[clone, None]
    columns = {"clone": clone, "subject": subject[clone], "arm": is_second[subject[clone]] * 1, "state": state[clone]}
    columns |= {"day": np.repeat([2, 6], [len(early), len(late)]), "fate": [None] * len(early) + list(map(str, fate))}
    obs = pd.DataFrame(columns).rename(index=str)
    return AnnData(sp.csr_matrix(rng.poisson(means).astype("f4")), obs, obsm={"X_pca": X.astype("f4")})


def findings(adata: AnnData, *, mice: bool) -> list[bool]:
    """Whether the state, the prediction and any gene are significant."""
    design = {"replicate_key": "subject", "condition_key": "arm"} if mice else BY_SUBJECT
    arms = {"condition": "1", "control": "0"} if mice else {}
    c2s.tl.cell2state(adata, "clone", "day", **design)
    c2s.tl.predict(adata, "fate", key_added="fate", **arms)
    genes = c2s.tl.fate_markers(adata, "fate", **arms).query("group == 'True' and scores > 0")
    pvalues = (
        c2s.tl.vertex_fates(adata, "fate", groupby="state", **arms)["pvalue"].iloc[-1],
        c2s.get.evidence(adata).loc["fate", "pvalue"],
        genes["pvals_adj"].min(),
    )
    return [pvalue < 0.05 for pvalue in pvalues]


def subjects() -> pd.DataFrame:
    rows = {}
    for mice in (False, True):
        for n in SUBJECTS:
            false, true = (
                np.mean([findings(study(n, effect, seed, mice=mice), mice=mice) for seed in range(runs)], axis=0)
                for effect, runs in ((0, N_NULLS), (EFFECT, N_EFFECTS))
            )
            name = f"{n // 2} against {n // 2} mice" if mice else f"{n} patients"
            rows[name] = [f"{share:.0%}" for share in (*false, *true)]
    columns = [f"{kind}: {what}" for kind in ("False", "Found") for what in ("state", "prediction", "a gene")]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns)


def subject_speed() -> pd.DataFrame:
    """The best of three alternating rounds."""
    rows = {}
    for name, n, size, plain in (("12 patients", 12, 400, {"replicate_key": "subject"}), ("600 founders", 600, 8, {})):
        adata, seconds = study(n, EFFECT, 0, median_size=size), []
        for options in 3 * [plain, plain | {"subject_key": "subject"}]:
            start = time.perf_counter()
            c2s.tl.cell2state(adata, "clone", "day", **options)
            seconds.append(time.perf_counter() - start)
        rows[f"{name}, {adata.n_obs:,} cells"] = [f"{min(seconds[first::2]):.2f}" for first in (0, 1)]
    return pd.DataFrame.from_dict(rows, orient="index", columns=["By clone (s)", "With `subject_key` (s)"])


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)  # Fits without signal say so.
    tables = {"subjects": ("accuracy.md", subjects), "subject_speed": ("speed.md", subject_speed)}
    for name in sys.argv[1:] or tables:
        page, table = tables[name]
        publish(page, name, table())
