from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from .._checks import check_choice, check_count
from .._core.compute.arrays import Array
from ._bulk import bulk
from ._counts import DAYS, N_MARKERS, background, counts
from ._drug import drug
from ._patients import patients
from ._tree import tumour

CELL_TYPES = "ABCD"
N_MATURE = 30  # genes of each fate
UNBARCODED = 0.25


def simulate(
    kind: Literal["branching", "rings", "drug", "patients", "bulk", "tree"] = "branching",
    *,
    n_clones: int = 1000,
    rng: int | np.random.Generator | None = 0,
) -> AnnData:
    """A simulated experiment with a known answer. Time courses have the days 2 and 6.

    Parameters
    ----------
    kind
        ``"branching"``: counts of 500 genes. Early cells lean toward one of four meta-states, which differ in fate,
        growth and 20 marker genes. Stronger programmes that have nothing to do with fate hide this from clustering.
        A quarter of the cells have lost their barcode.

        ``"rings"``: the paper's section 5, with two coordinates in ``X``. Three concentric early states lead to
        four quadrants of late cells, which no linear model can see.

        ``"drug"``: counts of 400 genes. One untreated sample is split over the arms DMSO, A and B, in obs ``arm``. Of
        the clones, 10% resist A, 10% resist B, and 15% are three times as fit in every arm. Each of these states
        has 20 marker genes. Most clones vanish, and the drugs change the expression of all that survive.

        ``"patients"``: counts of 440 genes in the T cells of twelve patients, who differ in expression. The first has
        36% of the clones, and the last 3%. Stem-like cells leave more memory cells in every patient, to a varying
        degree. Interferon cells leave more exhausted cells in the first patient alone, so counting clones misleads.
        Each of the two states has 20 marker genes. The receptors are in obs ``cdr3_alpha`` and ``cdr3_beta``. Of the
        cells, 15% have none, and five receptors occur in two patients.

        ``"bulk"``: counts of 340 genes in early cells alone. Their clones were split over DMSO and a drug, and
        ``uns["reads"]`` has each barcode's reads in three repeats of either. The drug spares a tenth of the clones,
        but 60% of the resistant state. A slow state grows a third as much in both arms. Each of the two has 20 marker
        genes. The samples differ in depth, and have stray reads and a jackpot. A third of the barcodes have no cell.

        ``"tree"``: counts of 400 genes in one tumour at one time, and its lineage tree as Newick text in
        ``uns["tree"]``. Cells seldom switch between a slow state and one that divides 1.6 times as fast. Each has 20
        marker genes. Twenty ``lasting`` and twenty ``fleeting`` genes are inherited, and do nothing.
    n_clones
        Founding cells. Some leave no descendant. For the tree, its cells.
    rng
        Seed or generator.

    Returns
    -------
    Cells with obs ``clone``, ``day`` and ``cell_type``. The truth for early cells is in obs ``true_state`` and
    ``true_growth`` and in ``obsm["true_fate"]``. ``var["marker_of"]`` names the state that a gene marks. The drug
    screen has obs ``arm`` in place of cell types, and ``true_survival_{arm}`` in place of the true growth and fate.
    The T-cell study has no true growth. It adds obs ``patient``, ``sample`` and ``response``, which is a label of
    each patient that has no effect. The bulk screen has obs ``clone`` and ``true_state`` alone, and the tree
    ``true_state``.

    Examples
    --------
    >>> adata = c2s.datasets.simulate()
    >>> list(adata.obs["cell_type"].cat.categories)
    ['progenitor', 'A', 'B', 'C', 'D']
    """
    kinds = {"branching": _branching, "rings": _rings, "drug": drug, "patients": patients, "bulk": bulk, "tree": tumour}
    check_choice("kind", kind, tuple(kinds))
    check_count("n_clones", n_clones, 3)
    return kinds[kind](n_clones, np.random.default_rng(rng))


def _descend(law: Array, expected: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """The clone and the fate of each descendant."""
    clone = np.repeat(np.arange(len(law)), rng.poisson(expected))
    return clone, rng.multinomial(1, law[clone]).argmax(1)


def _annotate(X: object, clone: Array, fate: Array, state: pd.Categorical, growth: Array, law: Array) -> AnnData:
    """Early cells come first. The last three arguments have a row for each."""
    n_early, names = len(state), pd.Index([f"cell{i}" for i in range(len(clone))])
    obs = pd.DataFrame(
        {
            "clone": pd.Categorical.from_codes(
                clone, [f"clone{i}" for i in range(clone.max() + 1)]
            ).remove_unused_categories(),
            "day": np.repeat(DAYS, [n_early, len(fate)]),
            "cell_type": pd.Categorical.from_codes(
                np.r_[np.zeros(n_early, int), fate + 1], ["progenitor", *CELL_TYPES]
            ),
            "true_state": pd.Series(state, names[:n_early]),
            "true_growth": pd.Series(growth, names[:n_early]),
        },
        index=names,
    )
    return AnnData(X, obs=obs, obsm={"true_fate": pd.DataFrame(law, names[:n_early], list(CELL_TYPES)).reindex(names)})


def _rings(n_clones: int, rng: np.random.Generator) -> AnnData:
    early = rng.normal(size=(n_clones, 2))
    ring = np.searchsorted(np.sqrt(-2 * np.log([2 / 3, 1 / 3])), np.hypot(*early.T))  # a third in each
    law = np.array([[0.85, 0.05, 0.05, 0.05], [0.05, 0.85, 0.05, 0.05], [0.05, 0.05, 0.75, 0.15]])[ring]
    growth = np.array([3.0, 4.0, 5.0])[ring]
    clone, fate = _descend(law, growth, rng)
    late = np.abs(rng.normal(size=(len(fate), 2))) * np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])[fate] + [8, 0]
    state = pd.Categorical.from_codes(ring, ["inner", "middle", "outer"])
    adata = _annotate(
        np.vstack([early, late]).astype("f4"), np.r_[np.arange(n_clones), clone], fate, state, growth, law
    )
    adata.var_names = ["x", "y"]
    return adata


def _branching(n_clones: int, rng: np.random.Generator) -> AnnData:
    n_fates = len(CELL_TYPES)
    bias = rng.dirichlet(np.full(n_fates, 0.25), n_clones)
    law, growth = 0.92 * bias + 0.08 / n_fates, bias @ [4.0, 3.0, 2.0, 1.5]
    n_early = 1 + rng.poisson(0.8, n_clones)
    early = np.repeat(np.arange(n_clones), n_early)
    late, fate = _descend(law, growth * n_early, rng)
    clone, matured = np.r_[early, late], np.eye(n_fates)[fate]

    # A cell's activity in each block of genes, on the log scale.
    blocks = [
        (1.2 * np.vstack([bias[early], matured]), N_MARKERS, [f"primed{f}" for f in CELL_TYPES]),
        (3 * np.vstack([np.zeros((len(early), n_fates)), matured]) - 1.5, N_MATURE, [f"mature{f}" for f in CELL_TYPES]),
        *background(clone, n_clones, rng),
    ]
    X, genes = counts(blocks, rng)

    states = [f"primed {f}" for f in CELL_TYPES]
    barcode = np.where(rng.random(len(clone)) < UNBARCODED, -1, clone)
    state = pd.Categorical.from_codes(bias[early].argmax(1), states)
    adata = _annotate(X, barcode, fate, state, growth[early], law[early])
    marks = np.where(np.arange(len(genes)) < n_fates * N_MARKERS, np.arange(len(genes)) // N_MARKERS, -1)
    adata.var = pd.DataFrame({"marker_of": pd.Categorical.from_codes(marks, states)}, index=genes)
    return adata
