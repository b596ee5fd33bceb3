"""Columns and objects as people store them."""

import anndata as ad
import numpy as np
import pandas as pd
import planted
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import cell2state_sc as c2s
from cell2state_sc._adapter.times import Times


def assert_same_fit(adata, expected):
    np.testing.assert_array_equal(adata.obsm["X_cell2state"], expected.obsm["X_cell2state"])


@pytest.mark.parametrize(
    "times",
    [
        ("Day 9", "Day 10"),
        ("d2", "D12"),
        ("E8.5", "E10.5"),
        ("9", "10"),
        ("day-2", "day-10"),
        ("d-3", "d1"),
        ("Day.2", "Day.10"),
        (-2.5, 1e-5),
        pd.to_datetime(["2020-12-30", "2021-01-02"]),
        pd.Categorical(["9", "10"]),
        pd.Categorical(["stem", "mature"], ["unused", "stem", "mature", "unused too"], ordered=True),
        pd.array([2, 10], "Int64"),
    ],
    ids=str,
)
def test_times_are_ordered_by_value_or_category(raw, quickly_fitted, times):
    raw.obs["day"] = pd.Series(times).iloc[(~planted.early(raw)).astype(int)].array
    assert_same_fit(planted.quick_fit(raw), quickly_fitted)


@given(
    st.lists(st.integers(0, 999), min_size=2, unique=True), st.sampled_from(["{}", "Day {}", "{} h", "t_{}", "E{}.5"])
)
def test_the_target_is_the_largest_number(numbers, spelling):
    source, target = Times.of(pd.Series([spelling.format(n) for n in numbers])).choose(None, None)
    assert source + target == [spelling.format(n) for n in sorted(numbers)]


@pytest.mark.parametrize("stored", [(12, 21), (12.0, 21.0), ("12", "21"), ("12.0", "21.0"), ("Day 12", "Day 21")])
@pytest.mark.parametrize("asked", [12, 12.0, "12", "Day 12", [np.int64(12)]])
def test_source_matches_by_number(stored, asked):
    assert Times.of(pd.Series(stored)).choose(asked, None) == Times.of(pd.Series(stored)).choose(None, None)


@pytest.mark.parametrize("labels", [("stem", "mature"), ("12h", "2d")])
def test_other_labels_need_source_and_target(raw, quickly_fitted, labels):
    raw.obs["day"] = np.where(planted.early(raw), *labels)
    with pytest.raises(ValueError, match=f"(?=.*'{labels[0]}')(?=.*'{labels[1]}').*both `source` and `target`"):
        planted.quick_fit(raw, source=labels[0])
    assert_same_fit(planted.quick_fit(raw, source=labels[0], target=labels[1]), quickly_fitted)


def test_categories_ordered_as_text_warn():
    with pytest.warns(UserWarning, match="against their numbers"):
        Times.of(pd.Series(pd.Categorical(["Day 2", "Day 10"], ordered=True)))


@pytest.mark.parametrize("spell", [int, float, lambda n: f"{999 - n}_x ", lambda n: f"{n:04d}"])
@pytest.mark.parametrize("dtype", [None, "category"])
def test_the_spelling_of_clones_does_not_matter(raw, quickly_fitted, spell, dtype):
    raw.obs["clone"] = pd.Series([spell(int(name[1:])) for name in raw.obs["clone"]], raw.obs_names, dtype=dtype)
    assert_same_fit(planted.quick_fit(raw), quickly_fitted)


def test_blanks_are_no_barcode(raw):
    blanks = np.resize(np.array([None, np.nan, "", "nan", "NA", "N/A", "None", -1, "-1", -1.0], object), raw.n_obs)
    lost = np.arange(raw.n_obs) % 3 == 0
    clean = raw.copy()
    clean.obs["clone"] = raw.obs["clone"].where(~lost)
    raw.obs["clone"] = raw.obs["clone"].astype(object).where(~lost, blanks)
    assert_same_fit(planted.quick_fit(raw), planted.quick_fit(clean))
    assert set(raw.obs["cell2state_role"][lost]) == {"source", "target"}
    assert raw.obs["cell2state_vertex"][lost & planted.early(raw)].notna().mean() > 0.95


def test_a_placeholder_label_warns(raw):
    raw.obs["clone"] = raw.obs["clone"].where(np.arange(raw.n_obs) % 3 == 0, "leftover")
    with pytest.warns(UserWarning, match="'leftover' holds 67%"):
        planted.quick_fit(raw)


def test_cells_without_a_time_are_embedded_and_left_out(raw):
    lost = np.arange(raw.n_obs) % 10 == 0
    expected = planted.quick_fit(raw[~lost].copy())
    raw.obs["day"] = raw.obs["day"].where(~lost)
    planted.quick_fit(raw)
    assert set(raw.obs["cell2state_role"][lost]) == {"other"}
    assert np.isfinite(raw.obsm["X_cell2state"]).all()
    np.testing.assert_allclose(raw.obsm["X_cell2state"][~lost], expected.obsm["X_cell2state"], atol=1e-4)


def setting(column, values):
    def change(adata):
        adata.obs[column] = values(adata.obs)

    return change


def spoil(adata):
    adata.obsm["X_pca"][-1, 0] = np.nan


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (setting("clone", lambda o: o["clone"] + o["day"].astype(str)), {}, "No clone in 'clone'.*Choose other"),
        (
            setting("clone", lambda o: o["clone"].where(o["clone"].str.len() < 3).replace("k0", None)),
            {},
            "Only . clones.*at least 10",
        ),
        (setting("clone", lambda o: None), {}, "No cell has a barcode in 'clone'"),
        (setting("day", lambda o: 3), {}, "'day' has one time point"),
        (setting("batch", lambda o: o["day"]), {"replicate_key": "batch"}, "each replicate spans the times"),
        (spoil, {}, r"obsm\['X_pca'\] holds non-finite"),
        (lambda a: a.obsm["X_pca"].fill(1), {}, "the same for all"),
        (lambda a: a.obsm.pop("X_pca"), {}, "Run `sc.pp.pca"),
        (None, {"replicate_key": "Clone"}, "no column 'Clone'. Did you mean 'clone'"),
        (None, {"use_rep": "pca"}, "Did you mean 'X_pca'"),
        (None, {"source": 3}, "3 is not a time in 'day'. Choose from '1', '5'"),
        (None, {"source": 5, "target": 1}, "before `target`"),
        (None, {"n_pcs": 9}, "has 8 columns"),
        (None, {"flavor": "best"}, "one of 'auto', 'paper'"),
        (None, {"ridge": 0.1}, "two numbers"),
        (None, {"gamma": -1}, "positive"),
        (None, {"n_features": 10**6}, "from 2 to 2000"),
        (None, {"key_added": "a/b"}, "without '/'"),
        (None, {"key_added": "pca"}, "would overwrite"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(fitted, change, options, message):
    if change:
        change(fitted)
    before = planted.contents(fitted)
    with pytest.raises((ValueError, KeyError)) as error:
        planted.fit(fitted, **options)
    assert pd.Series([error.value.args[0]]).str.contains(message).all(), error.value
    assert planted.contents(fitted) == before


@pytest.mark.parametrize("form", [sp.csr_matrix, sp.csc_array, np.asfortranarray, "frame", "X", "n_pcs"])
def test_any_matrix_is_a_representation(raw, quickly_fitted, form):
    X, options = raw.obsm.pop("X_pca"), {"use_rep": "latent"}
    if form == "X":
        raw, options = ad.AnnData(X, obs=raw.obs), {}
    elif form == "n_pcs":
        raw.obsm["X_pca"], options = np.hstack([X, X * np.nan]), {"n_pcs": 8}
    else:
        raw.obsm["latent"] = pd.DataFrame(X, raw.obs_names) if form == "frame" else form(X)
    np.testing.assert_allclose(
        planted.quick_fit(raw, **options).obsm["X_cell2state"], quickly_fitted.obsm["X_cell2state"], atol=1e-3
    )


def test_a_view_and_a_copy_leave_the_parent_alone(fitted):
    before, view = planted.contents(fitted), fitted[20:]
    planted.quick_fit(view, n_comps=3)
    c2s.tl.vertices(fitted[20:], n_vertices=2)
    copy = c2s.tl.cell2state(fitted, "clone", "day", n_comps=4, copy=True)
    assert (view.obsm["X_cell2state"].shape[1], copy.obsm["X_cell2state"].shape[1]) == (3, 4)
    assert planted.contents(fitted) == before


def test_a_backed_object_works(simulated, tmp_path):
    simulated.write_h5ad(tmp_path / "a.h5ad")
    backed = planted.fit(ad.read_h5ad(tmp_path / "a.h5ad", backed="r"))
    assert_same_fit(backed, simulated)
    for adata in (backed, simulated):
        del adata.layers["counts"]
        c2s.tl.vertex_markers(adata, method="wilcoxon")
    pd.testing.assert_frame_equal(c2s.get.markers(backed), c2s.get.markers(simulated))
    assert c2s.tl.clusters(backed, copy=True).obs["cell2state_cluster"].nunique() == 7
