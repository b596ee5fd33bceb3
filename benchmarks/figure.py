"""Draw the README's figure: `python benchmarks/figure.py`."""

from matplotlib import pyplot as plt
from report import DOCS

import cell2state_sc as c2s

adata = c2s.datasets.larry("spring")
c2s.tl.cell2state(adata, "clone", "day", source=2, target=[4, 6], use_rep="X_spring")
c2s.tl.predict(adata, "cell_type")
figure, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
c2s.pl.polytope(adata, color=["cell2state_vertex", "cell2state_predicted_cell_type"], ax=axes, show=False)
for ax, title in zip(axes, ("Meta-state on day 2", "Most likely fate"), strict=True):
    ax.set_title(title)
figure.savefig(DOCS / "polytope.png", dpi=120)
