"""Draw the README's figure: `python benchmarks/figure.py`."""

from PIL import Image
from report import DOCS

import cell2state_sc as c2s

adata = c2s.datasets.larry("spring")
c2s.tl.cell2state(adata, "clone", "day", source=2, target=[4, 6], use_rep="X_spring")
c2s.tl.predict(adata, "cell_type")
path = DOCS / "overview.png"
c2s.pl.overview(adata, "cell_type", basis="spring", return_fig=True).savefig(path, dpi=180)
# A palette keeps the file small.
Image.open(path).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)
