"""`pp.add_clones` tells subclones of founders from other combined barcodes. Any other warning fails a test."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import cell2state_sc as c2s

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
CELL = np.arange(600)


def tagged(**columns):
    tags = {name: [f"{name}_{tag}" if tag >= 0 else None for tag in values] for name, values in columns.items()}
    return AnnData(obs=pd.DataFrame(tags, index=[f"cell{i}" for i in CELL]))


def strayed(tags, share):
    rng = np.random.default_rng(0)
    return np.where(rng.random(len(tags)) < share, rng.permutation(tags), tags)


@pytest.mark.parametrize("order", [["d0", "d3"], ["d3", "d0"], ["d13", "d3", "d0"]])
def test_rounds_name_the_founders_despite_strays_and_gaps(order):
    adata = tagged(d0=strayed(CELL // 60, 0.05), d3=np.where(CELL % 5, CELL // 20, -1), d13=CELL // 5)
    with pytest.warns(UserWarning, match="'d0' holds the founders.*Pass `subject_key='d0'`"):
        c2s.pp.add_clones(adata, order, multiple="combine")
    c2s.pp.add_clones(adata, order[0], multiple="combine")


def test_the_advice_for_a_file_can_be_followed(tmp_path):
    tags = tagged(d0=CELL // 60, d3=CELL // 20).obs
    tags.to_csv(path := tmp_path / "tags.csv", index_label="cell")
    adata = tagged()
    with pytest.warns(UserWarning, match="`clone_column='d0', key_added='founder'`.*`subject_key='founder'`"):
        c2s.pp.add_clones(adata, path, clone_column=["d0", "d3"], multiple="combine")
    c2s.pp.add_clones(adata, path, clone_column="d0", key_added="founder", multiple="combine")
    assert list(adata.obs["founder"]) == list(tags["d0"]) and adata.obs["clone"].nunique() == 30


@pytest.mark.parametrize(
    ("first", "second"),
    [
        pytest.param(CELL // 6, np.where(CELL < 60, CELL // 3 + 1000, CELL // 6), id="some second chains"),
        pytest.param(CELL // 6, np.where(CELL % 6, CELL // 6, CELL + 1000), id="misread chains"),
        pytest.param(CELL // 60, CELL % 30, id="crossed"),
        pytest.param(CELL // 60, np.where(CELL < 60 * 9, CELL, CELL % 20 + 1000)[CELL * 7 % 600], id="crossed, rare"),
        pytest.param(CELL * 0, CELL // 6, id="one library"),
        pytest.param(np.where(CELL < 300, CELL // 6, -1), np.where(CELL < 300, -1, CELL // 6), id="never together"),
    ],
)
def test_other_columns_pass_quietly(first, second):
    c2s.pp.add_clones(tagged(a=first, b=second), ["a", "b"], multiple="combine")


def test_merged_rounds_are_founders_already():
    adata = tagged(d0=CELL // 60, d3=CELL // 20)
    c2s.pp.add_clones(adata, ["d0", "d3"], multiple="merge")
    assert adata.obs["clone"].nunique() == 10
