"""Draw docs/gallery.md from the plots' docstrings: `python benchmarks/gallery.py`."""

import doctest
import re

import scanpy as sc
from matplotlib import pyplot as plt
from report import DOCS

import cell2state_sc as c2s

HEAD = """# Gallery

Each example starts from the fitted cells on [the API page](api.md). Every plot takes `return_fig=True`, after which
`figure.savefig("name.pdf")` saves it at the width of a journal's column.
`pl.polytope` can be rotated with the extra `interactive`.
"""

adata = c2s.datasets.simulate(n_clones=600)
adata.layers["counts"] = adata.X.copy()
sc.pp.normalize_total(adata)
sc.pp.log1p(adata)
sc.pp.pca(adata, n_comps=20)
c2s.tl.cell2state(adata, "clone", "day")

(DOCS / "gallery").mkdir(exist_ok=True)
sections = [HEAD]
for name in c2s.pl.__all__:
    docstring = getattr(c2s.pl, name).__doc__
    code = "".join(example.source for example in doctest.DocTestParser().get_examples(docstring))
    names = {"adata": adata.copy(), "c2s": c2s, "sc": sc}
    exec(code, names)
    names["figure"].savefig(DOCS / "gallery" / f"{name}.png", dpi=130)
    plt.close("all")
    summary = re.sub(r":\w+:`~?cell2state_sc\.", "`", docstring.splitlines()[0]).replace("``", "`")
    sections.append(f"## `pl.{name}`\n\n{summary}\n\n```py\n{code}```\n\n![pl.{name}](gallery/{name}.png)\n")
(DOCS / "gallery.md").write_text("\n".join(sections), "utf-8")
