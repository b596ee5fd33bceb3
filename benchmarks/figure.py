"""Draw the README's figure: `python benchmarks/figure.py`."""

from report import DOCS

import cell2state_sc as c2s

adata = c2s.datasets.larry("spring")
c2s.tl.cell2state(adata, "clone", "day", source=2, target=[4, 6], use_rep="X_spring")
c2s.tl.predict(adata, "cell_type")
c2s.tl.rename_vertices(adata, "cell_type")
c2s.pl.overview(adata, "cell_type", basis="spring", return_fig=True).savefig(DOCS / "overview.png", dpi=140)
