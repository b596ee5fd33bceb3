"""From simulated counts to meta-states and their markers. Runs offline, and saves polytope.png."""

import scanpy as sc

import cell2state_sc as c2s

adata = c2s.datasets.simulate()
adata.layers["counts"] = adata.X.copy()
sc.pp.normalize_total(adata)
sc.pp.log1p(adata)
sc.pp.pca(adata)

c2s.tl.cell2state(adata, "clone", "day")
c2s.tl.predict(adata, "cell_type")
print("Tests on held-out clones", c2s.get.evidence(adata).to_string(float_format="{:.3g}".format), sep="\n")
print("\nSummary", c2s.get.summary(adata).to_string(float_format="{:.3g}".format, na_rep=""), sep="\n")

inertia = c2s.tl.descendant_inertia(adata)
print("\nDescendant inertia (lower is better)", inertia.to_string(float_format="{:.3g}".format), sep="\n")

c2s.tl.vertex_markers(adata)
markers = c2s.get.markers(adata, n_genes=3)[["group", "names", "logfoldchanges", "pvals_adj"]]
print("\nTop markers of each vertex", markers.to_string(float_format="{:.3g}".format, index=False), sep="\n")

genes = c2s.tl.fate_markers(adata, "cell_type").groupby("group", observed=True).head(3)[markers.columns]
print("\nTop early genes of each fate", genes.to_string(float_format="{:.3g}".format, index=False), sep="\n")

c2s.pl.polytope(adata, return_fig=True).savefig("polytope.png", dpi=200)
print("\nSaved polytope.png")
