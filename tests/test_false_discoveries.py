import numpy as np

import cell2state_sc as c2s


def test_higher_and_lower_genes_are_adjusted_apart_over_all_genes(simulated):
    """Benjamini and Hochberg's rule, written out. Adjusted together, the lower genes would let false markers in."""
    c2s.tl.vertex_markers(simulated, method="wilcoxon", min_pct=0, min_logfc=0)
    for _, genes in c2s.get.markers(simulated).groupby("group", observed=True):
        for sign in (1, -1):
            side = genes[sign * genes["logfoldchanges"] > 0].sort_values("pvals")
            bounds = side["pvals"].to_numpy() * len(genes) / np.arange(1, len(side) + 1)
            expected = np.array([min(1, bounds[i:].min()) for i in range(len(side))])
            agrees = (sign * side["scores"] > 0).to_numpy()  # A gene whose ranks and means disagree is no marker.
            np.testing.assert_allclose(side["pvals_adj"], np.where(agrees, expected, 1), rtol=1e-5)
