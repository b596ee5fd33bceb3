"""Tables with subjects, as `pl.vertex_fates` and `pl.overview` draw them."""

import io

import numpy as np
import pandas as pd
import planted
import pytest
from matplotlib import pyplot as plt
from matplotlib.collections import PathCollection
from matplotlib.text import Text
from test_print import assert_legible

import cell2state_sc as c2s


@pytest.fixture(autouse=True)
def print_size():
    with plt.rc_context({"font.size": 7}):
        yield


def made(n_subjects, groups=("V1", "V2", "center"), fates=("memory",)):
    """Only the first group differs from the rest."""
    rng, subjects = np.random.default_rng(0), [None, *(f"P{i}" for i in range(n_subjects))]
    rows = [(group, fate, subject) for subject in subjects for group in groups for fate in fates]
    table = pd.DataFrame(rows, columns=["group", "outcome", "subject"])
    is_all, is_first = table["subject"].isna(), table["group"] == groups[0]
    effect = 0.3 * is_first + rng.normal(0, 0.08, len(table))
    margin = np.where(is_all, 0.07, rng.uniform(0.05, 0.2, len(table)))
    return table.assign(
        n_clones=np.where(is_all, 1200, rng.integers(5, 100, len(table))),
        n_subjects=np.where(is_all, n_subjects, 1),
        mean=0.4 + effect,
        low=0.4 + effect - margin,
        high=0.4 + effect + margin,
        effect=effect,
        effect_low=effect - margin,
        effect_high=effect + margin,
        pvalue_adj=np.where(is_all, np.where(is_first, 0.001, 0.5), np.nan),
    )


def mice(fates=("growth",)):
    """Two mice in each of three arms, two of which are compared with the third."""
    table = made(6, fates=fates)
    own = table.dropna(subset="subject")
    arms = own["subject"].map({f"P{i}": arm for i, arm in enumerate(["KO", "het", "WT"] * 2)})
    overall = [table[table["subject"].isna()].assign(condition=arm, control="WT") for arm in ("KO", "het")]
    return pd.concat([*overall, own.assign(condition=arms)], ignore_index=True)


def marks(ax):
    """The subjects' dots, and the diamonds if there are any."""
    return [each for each in ax.collections if isinstance(each, PathCollection)]


def read_off(ax, dots):
    """Each mark's column, the name of its row, and its value by the numbers under the first column."""
    x, y = np.asarray(dots.get_offsets()).T
    ticks = [tick for tick in ax.child_axes[-1].get_xticklabels() if tick.get_position()[0] < 0.5]
    places, values = zip(*[(t.get_position()[0], float(t.get_text().replace("−", "-"))) for t in ticks], strict=True)
    names = [label.get_text() for label in ax.get_yticklabels()]
    return list(x.round()), [names[round(row)] for row in y], np.polyval(np.polyfit(places, values, 1), x - x.round())


def is_open(dots):
    return list((dots.get_facecolors() == 1).all(1))


def test_each_effect_stands_in_its_panel_row_and_column():
    table = made(4, fates=("memory", "effector"))
    axes = c2s.pl.vertex_fates(table, show=False)
    assert [ax.get_title() for ax in axes] == ["fate: memory", "fate: effector"]
    for ax in axes:
        rows = table[table["outcome"] == ax.get_title().removeprefix("fate: ")]
        for dots, expected in zip(marks(ax), (rows[3:], rows[:3]), strict=True):
            columns, names, values = read_off(ax, dots)
            assert columns == list(expected["group"].map({"V1": 0, "V2": 1, "center": 2}))
            assert names == list(expected["subject"].fillna("all"))
            np.testing.assert_allclose(values, expected["effect"])
        assert is_open(marks(ax)[1]) == [False, True, True]
        assert [text.get_text() for text in ax.texts] == ["1,200"] * 3 + ["4"] * 3 + ["0.001", "0.5", "0.5"]


def test_a_wide_interval_is_cut_and_what_is_missing_is_crossed():
    table = made(12)
    table.loc[3, "effect_high"] = 50
    table.loc[7, ["effect", "effect_low", "effect_high"]] = table.loc[0, "pvalue_adj"] = np.nan
    ax = c2s.pl.vertex_fates(table, show=False)
    assert np.ptp(marks(ax)[0].get_offsets()[:, 0] % 1) > 0.3 and len(marks(ax)[0].get_offsets()) == 35
    lines = {line.get_marker(): line.get_xydata().round().tolist() for line in ax.lines}
    assert [0, 3] in lines[">"] and lines["x"] == [[0, 15], [1, 4]]
    assert all(is_open(marks(ax)[1]))


def test_mice_are_listed_by_arm_with_the_controls_in_each_comparison():
    table = pd.read_csv(io.StringIO(mice().to_csv(index=False)))
    for ax, arm, own in zip(c2s.pl.vertex_fates(table, show=False), ("KO", "het"), ("P0 P3", "P1 P4"), strict=True):
        assert " ".join(label.get_text() for label in ax.get_yticklabels()[3:]) == f"WT P2 P5 {arm} {own} difference"
        _, names, values = read_off(ax, marks(ax)[0])
        assert is_open(marks(ax)[0]) == [name in ("P2", "P5") for name in names]
        np.testing.assert_allclose(values[-3:], table.loc[table["subject"] == own[-2:], "effect"])
    texts = [text.get_text() for text in ax.figure.findobj(Text)]
    assert sum("log ratio of growth against WT" in text for text in texts) == 1


def test_hundreds_of_founders_are_dots_in_one_panel():
    table = made(300, fates=("a", "b"))
    ax = c2s.pl.vertex_fates(table, show=False)
    _, names, values = read_off(ax, marks(ax)[0])
    assert names == list(table["outcome"][6:]) and ax.figure.get_figheight() < 3
    np.testing.assert_allclose(values, table["effect"][6:])


@pytest.mark.parametrize(
    "table",
    [
        made(4, fates=["$a^$"]).replace({"P1": "patient $1^$"}),
        made(12, fates="abc"),
        made(24, ["Undifferentiated progenitor", *"ABCDE"]),
    ],
)
def test_is_legible_in_print(table, monkeypatch):
    figure = c2s.pl.vertex_fates(table, return_fig=True)
    assert figure.get_figwidth() * 25.4 == pytest.approx(
        85 if len(figure.axes) == 1 and table["group"].nunique() <= 5 else 180
    )
    assert_legible(figure, monkeypatch)


def test_bars_count_subjects():
    table = made(12)[:3].drop(columns=["subject"])
    for given, name, title in (
        (table, "V1 (1,200/12)", "early state\n(clones/subjects)"),
        (table.drop(columns="n_subjects"), "V1 (1,200)", "early state (clones)"),
    ):
        ax = c2s.pl.vertex_fates(given, show=False)
        assert (ax.get_yticklabels()[0].get_text(), ax.get_ylabel()) == (name, title)


def fitted_study(**design):
    adata = c2s.datasets.simulate("patients", n_clones=500)
    adata.obsm["X_pca"] = np.log1p(adata.X.toarray())[:, :100].reshape(-1, 5, 20).mean(2)
    adata.X = None  # The panel of genes only takes time.
    return planted.quick_fit(adata, replicate_key="patient", **design)


def panel_of_fates(adata, outcome):
    axes = c2s.pl.overview(adata, outcome, basis="pca", show=False)
    return next(ax for ax in axes if ax.get_title() == "What their clones became")


def test_overview_has_a_dot_at_each_subjects_mean():
    adata = fitted_study(subject_key="patient")
    table = c2s.tl.vertex_fates(adata, "cell_type", per_subject=True).dropna(subset="subject")
    ax = panel_of_fates(adata, "cell_type")
    _, names, values = read_off(ax, *marks(ax))
    np.testing.assert_allclose(values, table["mean"], atol=1e-9)
    assert [name.split()[0] for name in names] == list(table["group"])


@pytest.mark.filterwarnings("ignore:Early state does not predict")
def test_overview_shows_replicates_only_where_it_counts_them():
    adata, arms = fitted_study(condition_key="response"), {"condition": "responder", "control": "non-responder"}
    assert not marks(panel_of_fates(adata, "growth"))
    c2s.tl.predict(adata, "growth", **arms, key_added="compared")
    table = c2s.tl.vertex_fates(adata, "growth", **arms, per_subject=True).dropna(subset=["subject", "effect"])
    ax = panel_of_fates(adata, "compared")
    values = read_off(ax, marks(ax)[0])[2]
    expected = table.loc[table["condition"] == "non-responder", "effect"]
    np.testing.assert_allclose(values[is_open(marks(ax)[0])], expected, atol=1e-9)
    assert len(values) == len(table) > len(expected) > 10


@pytest.mark.parametrize(("n_cells", "is_drawn"), [(3, False), (60, True)])
def test_overview_leaves_out_a_center_of_few_clones(fitted, n_cells, is_drawn):
    labels = fitted.obs["cell2state_vertex"].copy()
    labels[labels == "center"] = "V1"
    labels.iloc[:n_cells] = "center"
    fitted.obs["cell2state_vertex"] = labels
    ax = panel_of_fates(fitted, "growth")
    assert any("center" in label.get_text() for label in ax.get_yticklabels()) == is_drawn
    assert ax.child_axes[0].get_xlabel().startswith("late size")
