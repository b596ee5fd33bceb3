"""What the user did not say is read from the data, or named."""

import anndata as ad
import cohorts
import dask.array as da
import numpy as np
import pandas as pd
import planted
import pytest
import scanpy as sc

import cell2state_sc as c2s

pytestmark = pytest.mark.usefixtures("one_fold_assignment")


def in_lanes(effect):
    adata = cohorts.patients([effect] * 4, 150)
    adata.obs = adata.obs.rename(columns={"subject": "lane"}).drop(columns="arm")
    shift = 2 * np.random.default_rng(0).normal(size=(4, 5))[adata.obs["lane"].str[1:].astype(int)]
    adata.obsm["X_pca"] += (
        shift * (adata.obs["day"] == 5).to_numpy()[:, None] + shift * planted.early(adata)[:, None]
    ).astype("f4")
    return adata


def test_a_batch_that_links_early_to_late_is_named():
    with pytest.warns(UserWarning, match="^'lane' in obs"):
        planted.fit(in_lanes(0))


def test_a_batch_that_was_passed_or_that_shifts_nothing_is_not():
    """They would warn otherwise."""
    adata = in_lanes(0.6)
    adata.obs["plate"] = adata.obs["clone"].str[-1]
    assert planted.pvalue(planted.fit(adata, replicate_key="lane")) < 0.05


@pytest.mark.parametrize("kept", ["raw", "counts"])
def test_values_scaled_without_centring_are_no_expression(simulated, kept):
    def changes():
        return c2s.tl.fate_markers(simulated, "cell_type").set_index(["group", "names"])["logfoldchanges"].sort_index()

    right = changes()
    if kept == "raw":
        del simulated.layers["counts"]
        simulated.raw = simulated.copy()
    sc.pp.scale(simulated, zero_center=False)
    np.testing.assert_allclose(changes(), right, atol=0.01 if kept == "raw" else 0.1, rtol=0.05)
    simulated.raw = None
    simulated.layers.pop("counts", None)
    with pytest.raises(ValueError, match="scaled"):
        changes()


def test_a_repressor_keeps_its_sign(simulated):
    targets = [name for name in simulated.var_names if name.startswith("primedA")][:10]
    network = pd.DataFrame(
        {"source": np.repeat(["up", "down"], 10), "target": targets * 2, "weight": [2] * 10 + [-1] * 10}
    )
    table = c2s.tl.fate_markers(simulated, "cell_type", gene_sets=network).query("group == 'A'").set_index("names")
    assert table.loc["up", "scores"] == pytest.approx(-table.loc["down", "scores"]) and table.loc["up", "scores"] > 4
    c2s.tl.vertex_markers(simulated, method="wilcoxon")
    c2s.tl.vertex_pathways(simulated, network)
    assert set(simulated.uns["cell2state_pathways"]["gene_set"]) == {"up"}
    with pytest.raises(ValueError, match="'weight'"):
        c2s.tl.fate_markers(simulated, "cell_type", gene_sets=network.assign(weight="+"))


def test_a_vertex_is_not_named_as_if_a_rare_fate_were_its_usual_one():
    rng, state = np.random.default_rng(0), np.arange(900) % 3
    shares = np.array([[0.9, 0.1, 0], [0.1, 0.9, 0], [0.35, 0.35, 0.3]])
    adata = planted.fit(
        planted.from_shares(rng.normal(size=(900, 5)) + 6 * np.eye(5)[state], shares[state], rng, n_late=6)
    )
    c2s.tl.rename_vertices(adata, "fate")
    assert set(adata.obs["cell2state_vertex"].cat.categories) == {"F00", "F01", "F02-enriched", "center"}


@pytest.mark.parametrize("form", ["dask", "backed"])
def test_rows_without_a_value_are_left_out_of_a_modality_that_is_not_in_memory(fitted, tmp_path, form):
    values = np.random.default_rng(0).normal(fitted.obs["state"].to_numpy()[:, None], size=(fitted.n_obs, 3))
    values[::3] = np.nan
    protein = ad.AnnData(values, obs=fitted.obs[[]])
    protein.write_h5ad(tmp_path / "a.h5ad")
    lazy = ad.AnnData(da.from_array(values, (100, -1)), obs=fitted.obs[[]])
    other = lazy if form == "dask" else ad.read_h5ad(tmp_path / "a.h5ad", backed="r")
    pd.testing.assert_frame_equal(*(c2s.tl.fate_markers(fitted, "fate", modality=each) for each in (other, protein)))
