"""Run the code of docs/gallery.md, and save its pictures: `python benchmarks/gallery.py`."""

import re

import pandas as pd
import scanpy as sc
from matplotlib import pyplot as plt
from report import DOCS

import cell2state_sc as c2s

sc.settings.autoshow = False
names = {"c2s": c2s, "pd": pd, "sc": sc}
page = (DOCS / "gallery.md").read_text("utf-8")
for code, picture in re.findall(r"```py\n(.*?)```\s*(?:!\[.*?\]\((.*?)\))?", page, re.DOTALL):
    exec(code, names)
    if picture:
        plt.gcf().savefig(DOCS / picture, dpi=130)
        plt.close("all")
