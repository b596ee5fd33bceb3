"""Whole lineage trees: the model against dense algebra, the forms of a tree, and planted truth."""

import gzip
import re

import anndata as ad
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import cell2state_sc as c2s
from cell2state_sc._core.trees.covariance import Covariance
from cell2state_sc._core.trees.likelihood import Design, Grid, Residuals
from cell2state_sc._io.trees import read

TOOLS = [c2s.tl.heritability, c2s.tl.clade_growth]


def ragged(n_nodes, rng):
    """With polytomies, nodes of one child, branches without length, and leaves of unequal depth."""
    graph = nx.DiGraph()
    graph.add_node("0", time=0.0)
    for node in range(1, n_nodes):
        above = str(rng.integers(node // 3, node) if node > 2 else 0)
        graph.add_node(str(node), time=graph.nodes[above]["time"] + rng.choice([0, 1, rng.exponential()]) + (node < 3))
        graph.add_edge(above, str(node))
    return graph


def grown(n_cells, rng, name=""):
    """A random cell divides, until there are so many."""
    graph, alive, now = nx.DiGraph(), [f"{name}0"], 0
    for step in range(1, n_cells):
        now += rng.exponential(1 / len(alive))
        graph.add_node(cell := alive.pop(rng.integers(len(alive))), time=now)
        alive += [f"{name}{2 * step - 1}", f"{name}{2 * step}"]
        graph.add_edges_from((cell, daughter) for daughter in alive[-2:])
    nx.set_node_attributes(graph, dict.fromkeys(alive, now + 0.01), "time")
    return graph


def leaves(graph):
    return [node for node in graph if not graph.out_degree(node)]


def paths(graph, cells):
    times = graph.nodes("time")
    lengths = nx.Graph([(a, b, {"weight": times[b] - times[a]}) for a, b in graph.edges])
    found = [nx.single_source_dijkstra_path_length(lengths, cell) for cell in cells]
    return np.array([[each[cell] for cell in cells] for each in found])


def drifting(graph, memory, n_traits, rng):
    values = {}
    for node in nx.topological_sort(graph):
        values[node] = rng.normal(size=n_traits)
        for above in graph.predecessors(node):
            kept = np.exp((graph.nodes[above]["time"] - graph.nodes[node]["time"]) / memory)
            values[node] = kept * values[above] + np.sqrt(1 - kept**2) * values[node]
    return np.array([values[leaf] for leaf in leaves(graph)])


def growth_of(graph):
    growth = read(graph, "time", pd.Index(leaves(graph)), {})[0].growth
    return (growth - growth.mean()) / growth.std()


def run(tool, graphs, values, obs=None, **options):
    """On a table of cells x features, in the features' order."""
    graphs = graphs if isinstance(graphs, list) else [graphs]
    cells = ad.AnnData(obs=pd.DataFrame(obs, [leaf for graph in graphs for leaf in leaves(graph)]))
    cells.obsm["x"] = np.asarray(values) - 0.5
    table = tool(cells, tree=graphs, modality="x", **{"depth_key": "time"} | options)
    return table.set_index("names").loc[[f"x_{i}" for i in range(len(table))]]


def share_found(table):
    return np.mean(table["pvals"].dropna() < 0.05)


@pytest.fixture(scope="module")
def graph():
    return grown(600, np.random.default_rng(0))


@pytest.fixture(scope="module")
def tumour():
    return c2s.datasets.simulate("tree")


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.floats(0, 0.98), st.floats(0.05, 50))
def test_one_pass_gives_what_dense_algebra_gives(seed, share, memory):
    rng = np.random.default_rng(seed)
    graph = ragged(60, rng)
    cells = list(rng.permutation(leaves(graph))[3:])
    (tree,), distances = read(graph, "time", pd.Index(cells), {}), paths(graph, cells)
    n, kinship = len(cells), np.exp(-distances / memory)
    dense, covariance = share * kinship + (1 - share) * np.eye(n), Covariance.of(tree, share, memory)

    whitening = covariance.whitened(np.eye(n))
    np.testing.assert_allclose(whitening @ dense @ whitening.T, np.eye(n), atol=1e-9)
    assert covariance.log_determinant == pytest.approx(np.linalg.slogdet(dense)[1], abs=1e-9)
    contrasts = np.delete(whitening, tree.places[-1, 0], axis=0)
    precision, values = contrasts.T @ contrasts, rng.random((n, 1))
    np.testing.assert_allclose(covariance.diagonal(), np.diag(np.linalg.inv(dense)), atol=1e-9)
    assert covariance.pair_sums(values) == pytest.approx(np.triu(precision**2 * values * values.T, 1).sum())
    members = list(np.eye(n))
    for left, right in tree.children:
        members.append(members[left] + members[right])
    clades, (products, squares) = members @ whitening.T, covariance.clade_products(values)
    np.testing.assert_allclose(np.c_[products, squares], np.c_[clades @ values, np.square(clades).sum(1)], atol=1e-9)
    np.testing.assert_allclose(tree.nearest, (distances + np.diag([np.inf] * n)).min(1), atol=1e-12)
    assert tree.height == pytest.approx(distances.sum() / (2 * n * (n - 1)))


def test_the_likelihood_is_the_restricted_one_where_all_residuals_have_one_size():
    """The guard against outliers on long branches then does nothing."""
    rng = np.random.default_rng(0)
    graph = ragged(80, rng)
    cells = leaves(graph)[:28]
    (tree,), distances = read(graph, "time", pd.Index(cells), {}), paths(graph, cells)
    order = rng.permutation(28)
    X, y = np.column_stack([np.ones(28), order < 10]), (-1.0) ** order
    grid = Grid.of([tree])
    residuals = Residuals.of(Design.of(tree, X[:, 1:], None), (y + X @ [3, 2])[:, None])

    def dense(share, memory):
        precision = np.linalg.inv(share * np.exp(-distances / memory) + (1 - share) * np.eye(28))
        information = X.T @ precision @ X
        left = y - X @ np.linalg.solve(information, X.T @ precision @ y)
        determinants = np.linalg.slogdet(information)[1] - np.linalg.slogdet(precision)[1]
        return -(26 * np.log(left @ precision @ left) + determinants) / 2

    found = [fit.log_likelihood.item() for fit in residuals.fits(grid)]
    np.testing.assert_allclose(found, [dense(*point) - dense(0, 1) for point in grid.points], atol=1e-7)


def test_growth_is_the_discounted_length_of_the_tree():
    graph = grown(30, np.random.default_rng(0))
    nodes, reach = list(graph), paths(graph, leaves(graph)).sum() / (30 * 29) * 0.09
    kept = pd.DataFrame(np.exp(-paths(graph, nodes) / reach), nodes, nodes).loc[leaves(graph)]
    index = sum((kept[above] - kept[below]).abs() for above, below in graph.edges)
    np.testing.assert_allclose(read(graph, "time", pd.Index(leaves(graph)), {})[0].growth, np.log(index))


def test_the_planted_genes_are_found():
    tumour, kinds = c2s.datasets.simulate("tree", n_clones=1500), {}
    for tool in TOOLS:
        table = tool(tumour, tree=tumour.uns["tree"]).query("pvals_adj < 0.05")
        kinds[tool] = table.groupby(table["names"].str.split("_").str[0])
    inherited, growth = (each.size() for each in kinds.values())
    assert inherited["lasting"] >= 15 and inherited["fleeting"] >= 10 and inherited.get("other", 0) <= 6
    memory = kinds[c2s.tl.heritability]["memory"].median()
    assert memory["lasting"] > 2 * memory["fleeting"]
    assert growth[["fast", "slow"]].sum() >= 30 and growth.drop(["fast", "slow"]).sum() <= 5
    effects = kinds[c2s.tl.clade_growth]["effect"]
    assert effects.min()["fast"] > 0 > effects.max()["slow"]


@pytest.mark.parametrize("depth_key", ["time", None])
def test_intervals_cover_and_agree_with_the_tests(graph, depth_key):
    rng = np.random.default_rng(1)
    traits = drifting(graph, 4, 200, rng)
    values = traits + 2.5 * rng.normal(size=(600, 200))
    closest = np.argmin(paths(graph, leaves(graph)) + np.diag([np.inf] * 600), axis=1)
    truth = 1 - (np.square(traits - traits[closest]).mean(0) / 2 + 2.5**2) / (traits.var(0) + 2.5**2)
    inherited, growth = (run(tool, graph, values, depth_key=depth_key) for tool in TOOLS)
    assert np.mean((inherited["low"] <= truth) & (truth <= inherited["high"])) > 0.92
    assert inherited["heritability"].mean() == pytest.approx(truth.mean(), abs=0.025)
    assert np.mean(inherited["high"] - inherited["low"]) < 0.25
    assert 0.3 < share_found(inherited) < 0.99 and share_found(growth) < 0.09
    for table in (inherited, growth):
        assert ((table["pvals"] < 0.05) == ((table["low"] > 0) | (table["high"] < 0))).all()
    assert (inherited["memory"].notna() == (inherited["pvals"] < 0.05)).all()


def test_the_effect_is_for_one_standard_deviation_of_growth(graph):
    values = drifting(graph, 4, 100, np.random.default_rng(0)) + 0.7 * growth_of(graph)[:, None]
    table = run(c2s.tl.clade_growth, graph, values)
    assert table["effect"].mean() == pytest.approx(0.7, abs=0.04)
    assert np.mean((table["low"] < 0.7) & (table["high"] > 0.7)) > 0.9 and share_found(table) > 0.95


def test_noisy_cells_on_long_branches_show_no_inheritance(graph):
    """As shallow cells are, which lack edits and hang from the root."""
    graph, rng = graph.copy(), np.random.default_rng(0)
    is_shallow = rng.random(600) < 0.15
    cells = np.array(leaves(graph))
    for cell in cells[is_shallow]:
        if graph.out_degree(above := next(graph.predecessors(cell))) > 1:
            graph.remove_edge(above, cell)
            graph.add_edge("0", cell)
    values = rng.normal(size=(600, 200)) * (1 + 2 * is_shallow[:, None])
    assert share_found(run(c2s.tl.heritability, graph, values)) < 0.08


def in_clade(graph, about):
    """Which cells lie in the clade whose size is nearest to that."""
    cells = np.array(leaves(graph))
    return min(
        (np.isin(cells, list(nx.descendants(graph, node))) for node in graph), key=lambda x: abs(x.sum() - about)
    )


def test_a_tissue_passes_for_inheritance_unless_it_is_taken_out_with_its_noise(graph):
    in_liver = in_clade(graph, 100)
    values = np.log1p(np.random.default_rng(0).poisson(np.where(in_liver, 3, 0.01)[:, None], (600, 400)))
    obs = {"tissue": np.where(in_liver, "liver", "lung"), "number": in_liver + 1}
    assert share_found(run(c2s.tl.heritability, graph, values[:, :20], obs)) == 1
    table = run(c2s.tl.heritability, graph, values, obs, covariates="tissue")
    assert share_found(table) < 0.07
    as_batch = run(c2s.tl.heritability, graph, values[:, :20], obs, replicate_key="number")
    np.testing.assert_allclose(as_batch["pvals"], table["pvals"][:20], rtol=1e-4)


@pytest.mark.parametrize("tool", TOOLS)
def test_rare_genes_keep_the_level_or_get_a_note(graph, tool):
    rng = np.random.default_rng(0)
    values = rng.random((600, 1000)).argsort(0) < np.r_[0, 1, 4, rng.integers(6, 30, 997)]
    table = run(tool, graph, values)
    assert list(table["note"][:4].str[:8]) == ["does not", "too rare", "too rare", ""]
    assert table.iloc[:3, :3].isna().all(axis=None)
    assert share_found(table) < 0.065 and table["pvals"].min() > 1e-4


def test_one_change_in_one_fast_clade_is_no_finding(graph):
    growth = growth_of(graph)
    clades = [np.isin(leaves(graph), list(nx.descendants(graph, node))) for node in graph if graph.out_degree(node)]
    values = np.column_stack([each for each in clades if each.sum() > 8 and growth[each].mean() > 0.5])
    values = values + np.random.default_rng(0).normal(0, 0.01, values.shape)
    assert run(c2s.tl.clade_growth, graph, values)["pvals"].min() > 0.05


def test_one_branch_with_all_the_growth_gives_no_test():
    graph = nx.DiGraph([("root", "a"), ("root", "b"), *(("ab"[i < 100], f"c{i}") for i in range(500))])
    values = np.random.default_rng(0).normal(size=(500, 20)) + 2 * np.isin(leaves(graph), list(graph["a"]))[:, None]
    table = run(c2s.tl.clade_growth, graph, values, depth_key=None)
    assert table["pvals"].isna().all() and table["note"].str.contains("one branch").all()


def test_an_outgroup_changes_little(tumour):
    cells, tree = tumour[:, :120], tumour.uns["tree"]
    with_normal = ad.concat([cells, ad.AnnData(cells.X[:1], pd.DataFrame(index=["normal"]), cells.var)])
    for tool, column in zip(TOOLS, ["heritability", "effect"], strict=True):
        plain = tool(cells, tree=tree).set_index("names")[column]
        rooted = tool(with_normal, tree=f"({tree[:-1]}:30,normal:36);").set_index("names")[column]
        assert (plain - rooted).abs().mean() < 0.1 * plain.abs().mean()


@pytest.mark.parametrize("noise", [0.1, 0.25, 1])
def test_the_interval_covers_a_state_that_arose_once(graph, noise):
    state = in_clade(graph, 300)
    values = state[:, None] + np.random.default_rng(0).normal(0, noise, (600, 100))
    table, truth = run(c2s.tl.heritability, graph, values), state.var() / (state.var() + noise**2)
    assert np.mean((table["low"] < truth) & (truth < table["high"])) > 0.85


def test_numbered_batches_are_categories_whatever_other_cells_have(graph):
    rng = np.random.default_rng(0)
    batch = np.argsort(np.argsort([list(nx.dfs_preorder_nodes(graph)).index(leaf) for leaf in leaves(graph)])) // 75
    obs = pd.DataFrame({"x": rng.normal(size=8)[batch] + rng.normal(size=600), "batch": batch}, leaves(graph))
    cells = ad.AnnData(obs=obs.reindex([*obs.index, "no leaf"]))
    assert c2s.tl.heritability(cells, tree=graph, keys="x", covariates="batch")["pvals"].item() > 0.01


@pytest.mark.parametrize("edits", [False, True])
def test_growth_is_found_without_times(edits):
    tumour, rng = c2s.datasets.simulate("tree", n_clones=2000), np.random.default_rng(0)
    tree = re.sub(r":([\d.]+)", lambda length: f":{rng.poisson(float(length[1]))}" * edits, tumour.uns["tree"])
    table = c2s.tl.clade_growth(tumour, tree=tree)
    assert share_found(table[table["names"].str.match("fast|slow")]) > 0.6


def test_a_few_very_close_sisters_make_no_finding():
    found = []
    for seed in range(8):
        tumour = c2s.datasets.simulate("tree", n_clones=100, rng=seed)
        tumour.obs_names = np.random.default_rng(seed).permutation(tumour.obs_names)
        found.append((c2s.tl.heritability(tumour, tree=tumour.uns["tree"])["pvals_adj"] < 0.05).any())
    assert sum(found) <= 1


def test_a_cell_next_to_the_root_makes_no_finding():
    """As where branch lengths count edits, and a cell lacks them."""
    rng = np.random.default_rng(0)
    graph = ragged(400, rng)
    graph.add_node("bare", time=0)
    graph.add_edge("0", "bare")
    table = run(c2s.tl.heritability, graph, np.log1p(rng.poisson(0.2, (len(leaves(graph)), 500))))
    assert share_found(table) < 0.06 and table["pvals"].min() > 1e-4


def test_each_cell_s_growth_is_written_on_request(graph):
    names, rng = leaves(graph), np.random.default_rng(0)
    cells = ad.AnnData(obs=pd.DataFrame({"x": rng.normal(size=601)}, ["no leaf", *names[::-1]]))
    c2s.tl.clade_growth(cells, tree=graph, depth_key="time", keys="x")
    assert list(cells.obs) == ["x"]
    c2s.tl.clade_growth(cells, tree=graph, depth_key="time", keys="x", key_added="growth")
    np.testing.assert_allclose(cells.obs["growth"][["no leaf", *names]], [np.nan, *growth_of(graph)], atol=1e-9)


def test_a_few_chosen_genes_are_warned_of(tumour):
    with pytest.warns(UserWarning, match="only 20 genes"):
        c2s.tl.heritability(tumour[:, :20], tree=tumour.uns["tree"])


def test_doubtful_trees_are_warned_of(forest):
    cells = ad.AnnData(
        obs=pd.DataFrame({"x": np.random.default_rng(0).normal(size=400)}, leaves(forest[0]) + leaves(forest[1]))
    )
    texts = [newick(forest[0], "A0") + ";", newick(forest[1], "B0", timed=False) + ";"]
    with pytest.warns(UserWarning, match="Only some of the trees"):
        mixed = c2s.tl.heritability(cells, tree=texts, keys="x")
    pd.testing.assert_frame_equal(mixed, c2s.tl.heritability(cells, tree=forest[:2], keys="x"))
    cells.obs_names = [name + "-1" * (i >= 300) for i, name in enumerate(cells.obs_names)]
    with pytest.warns(UserWarning, match="Only 300 of the 400 leaves.*unmatched cells like '[^']*-1'"):
        c2s.tl.heritability(cells, tree=forest[:2], keys="x")


def test_inherited_depth_is_taken_out(graph):
    rng = np.random.default_rng(0)
    depth = np.exp(0.3 * drifting(graph, 10, 1, rng) + 0.3 * growth_of(graph)[:, None])
    X = np.log1p(rng.poisson(depth * np.full(600, 0.5))).astype("f4")
    adata = ad.AnnData(sp.csr_matrix(X), pd.DataFrame({"score": X[:, :100].mean(1)}, leaves(graph)))
    for tool in TOOLS:
        assert share_found(tool(adata, tree=graph, depth_key="time")) < 0.08
        assert tool(adata, tree=graph, depth_key="time", keys="score")["pvals"].item() > 0.01


@pytest.fixture(scope="module")
def forest():
    return [grown(200, np.random.default_rng(i), name) for i, name in enumerate("ABCDEF")]


@pytest.mark.parametrize("tool", TOOLS)
def test_each_tree_has_its_own_mean_and_noise(forest, tool):
    rng = np.random.default_rng(0)
    values = np.vstack([rng.normal(rng.normal(0, 5, 300), 3**i, (200, 300)) for i in range(6)])
    table = run(tool, forest, values)
    assert share_found(table) < 0.07 and (table["n_trees"] == 6).all() and (table["n_cells"] == 1200).all()


@pytest.mark.parametrize("tool", TOOLS)
def test_trees_that_disagree_widen_the_interval(forest, tool):
    rng = np.random.default_rng(0)

    def table(sizes, **options):
        signals = [growth_of(each)[:, None] if tool is TOOLS[1] else drifting(each, 6, 20, rng) for each in forest]
        values = np.vstack([size * signal for size, signal in zip(sizes, signals, strict=True)])
        return run(tool, forest, values + rng.normal(size=(1200, 20)), {"mouse": np.arange(1200) // 400}, **options)

    alike, unlike = table([0.7] * 6), table([2.5, 2.5, 0, 0, 0, 0])
    assert np.mean(unlike["high"] - unlike["low"]) > 2 * np.mean(alike["high"] - alike["low"])
    assert np.mean(unlike["low"] / unlike.iloc[:, 0]) < 0.8 * np.mean(alike["low"] / alike.iloc[:, 0])
    assert share_found(alike) == 1 and share_found(table([2] * 6, subject_key="mouse")) > 0.9
    assert share_found(table([2.5, 2.5, 0, 0, 0, 0], subject_key="mouse")) == 0


@pytest.mark.parametrize("tool", TOOLS)
def test_two_subjects_give_no_test(forest, tool):
    values = np.random.default_rng(0).normal(size=(1200, 2))
    with pytest.warns(UserWarning, match="three subjects"):
        table = run(tool, forest, values, {"mouse": np.arange(1200) // 600}, subject_key="mouse")
    assert table["pvals"].isna().all() and table.iloc[:, 0].notna().all()
    values[800:] = 0
    with pytest.warns(UserWarning, match="three subjects"):
        table = run(c2s.tl.heritability, forest, values, {"mouse": np.arange(1200) // 400}, subject_key="mouse")
    assert table["pvals"].isna().all() and (table["n_trees"] == 4).all()
    with pytest.raises(ValueError, match="same subject"):
        run(tool, forest, values, {"mouse": np.arange(1200) % 3}, subject_key="mouse")


def test_categories_scores_and_sets(tumour):
    tumour, tree = tumour.copy(), tumour.uns["tree"]
    is_fast = (tumour.obs["true_state"] == "fast").to_numpy()
    tumour.obs["score"] = np.where(np.arange(1000) % 5, is_fast + np.random.default_rng(0).normal(size=1000), np.nan)
    inherited = c2s.tl.heritability(tumour, tree=tree, keys=["true_state", "score"]).set_index("names")
    assert inherited.loc["true_state", "low"] > inherited.loc["score", "high"] > inherited.loc["score", "low"] > 0
    growth = c2s.tl.clade_growth(tumour, tree=tree, keys=["true_state", "score"]).set_index("names")
    assert growth.loc["true_state: slow", "high"] < 0 < growth.loc[["true_state: fast", "score"], "low"].min()
    assert growth.loc["score", "n_cells"] == 800
    sets = {kind: [f"{kind}_{i}" for i in range(1, 11)] for kind in ("other", "slow")}
    assert list(c2s.tl.clade_growth(tumour, tree=tree, gene_sets=sets).query("pvals < 0.01")["names"]) == ["slow"]


def test_labels_without_inheritance_keep_the_level(graph):
    rng = np.random.default_rng(0)
    labels = {f"label{i}": rng.choice(list("abcdefghijklmnopqrst"), 600) for i in range(80)}
    table = c2s.tl.heritability(ad.AnnData(obs=pd.DataFrame(labels, leaves(graph))), tree=graph, keys=list(labels))
    assert len(table) == 80 and share_found(table) <= 0.1


def newick(graph, node="0", timed=True):
    below = ",".join(newick(graph, child, timed) for child in graph.successors(node))
    times = [graph.nodes[each]["time"] for each in (*graph.predecessors(node), node)]
    return (f"({below})" if below else node) + f":{times[-1] - times[0] if timed else 1:.12f}"


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("timed", [True, False])
def test_every_form_of_a_tree_gives_one_result(tool, timed, tmp_path):
    rng = np.random.default_rng(0)
    graph = ragged(300, rng)
    cells = ad.AnnData(obs=pd.DataFrame({"x": drifting(graph, 5, 1, rng)[:, 0]}, leaves(graph)))[20:].copy()
    options = {"depth_key": "time"} if timed else {}
    expected = tool(cells, tree=graph, keys="x", **options)

    text = newick(graph, timed=timed) + ";"
    (tmp_path / "windows.nwk").write_text(text.replace(",", ",\n") + "\n", "utf-8-sig", newline="\r\n")
    (tmp_path / "tree.nwk.gz").write_bytes(gzip.compress(text.encode()))
    pruned = nx.DiGraph(
        graph.subgraph({above for cell in cells.obs_names for above in (cell, *nx.ancestors(graph, cell))})
    )
    turned = nx.DiGraph(list(graph.edges)[::-1])
    turned.add_nodes_from(graph.nodes(data=True))
    stranger = ad.AnnData(obs=pd.DataFrame({"x": [9.0]}, ["no leaf"]))
    found = [tool(cells, tree=each, keys="x") for each in (text, [text], *tmp_path.iterdir())]
    found += [
        tool(cells, tree=each, keys="x", **options) for each in (pruned, {"a": turned}, nx.relabel_nodes(graph, int))
    ]
    found.append(tool(ad.concat([stranger, cells]), tree=graph, keys="x", **options))
    for table in found:
        pd.testing.assert_frame_equal(table, expected, rtol=1e-5)


@pytest.mark.parametrize("tool", TOOLS)
def test_thousands_of_levels(tool):
    text = "(" * 3000 + "c0" + "".join(f",c{i})" for i in range(1, 3001)) + ";"
    obs = pd.DataFrame({"x": np.random.default_rng(0).normal(size=3001)}, [f"c{i}" for i in range(3001)])
    assert tool(ad.AnnData(obs=obs), tree=text, keys="x")["pvals"].item() > 0.01


def changed(graph, edges=(), **times):
    graph = graph.copy()
    graph.add_edges_from(edges)
    nx.set_node_attributes(graph, {node[1:]: time for node, time in times.items()}, "time")
    return graph


REFUSED = {
    "cycle": lambda graph: {"tree": changed(graph, [(leaves(graph)[0], "0")])},
    "cycle through '5'": lambda graph: {"tree": changed(graph, [("5", "5")])},
    "node stands twice": lambda graph: {"tree": changed(graph, [("0", leaves(graph)[-1])])},
    "parent to its child": lambda graph: {"tree": graph.reverse()},
    "leaf stands twice": lambda graph: {"tree": [graph, graph]},
    "stands twice": lambda graph: {"tree": f"({newick(graph)},{leaves(graph)[0]}:1);"},
    "obs_names": lambda graph: {"tree": nx.relabel_nodes(graph, lambda name: f"{name}-1")},
    "DiGraph": lambda graph: {"tree": graph.to_undirected()},
    "no file": lambda graph: {"tree": "tree.nwk"},
    "as Newick": lambda graph: {"tree": newick(graph)[:-40]},
    "at ':AAA-1": lambda graph: {"tree": f"({newick(graph)},s1:AAA-1:1);"},
    "at 'cell 1'": lambda graph: {"tree": f"({newick(graph)},cell 1:1);"},
    "at '.*\\(": lambda graph: {"tree": "(a,(b,c))\n(d,(e,f))"},
    "negative": lambda graph: {"tree": newick(graph).replace(":", ":-")},
    "no length": lambda graph: {"tree": f"({newick(graph)},a);"},
    "empty": lambda graph: {"tree": []},
    "attributes are 'time'": lambda graph: {"tree": graph, "depth_key": "depth"},
    "since the root": lambda graph: {"tree": changed(graph, n0=99), "depth_key": "time"},
    "for graphs": lambda graph: {"tree": newick(graph), "depth_key": "time"},
    "No tree can be tested": lambda graph: {"tree": f"({','.join(leaves(graph))});"},
    "either": lambda graph: {"tree": graph, "clone_key": "x"},
    "`across` is for clones": lambda graph: {"tree": graph, "across": "x"},
    "Leave it out for clones": lambda graph: {"clone_key": "x", "depth_key": "time"},
}


@pytest.mark.parametrize("message", REFUSED)
def test_bad_trees_are_refused(graph, message):
    cells = ad.AnnData(obs=pd.DataFrame({"x": np.arange(600.0)}, leaves(graph)))
    with pytest.raises((ValueError, TypeError, FileNotFoundError), match=message):
        c2s.tl.heritability(cells, keys="x", **REFUSED[message](graph))


def test_the_plot_draws_its_table(tumour):
    table = c2s.tl.clade_growth(tumour[:, :120], tree=tumour.uns["tree"])
    ax = c2s.pl.clade_growth(table, var_names=["slow_1", "fast_1"], show=False)
    drawn = np.concatenate([line.get_xydata() for line in ax.lines if line.get_marker() == "o"])
    np.testing.assert_allclose(np.sort(drawn[:, 0]), table.set_index("names")["effect"][["slow_1", "fast_1"]])
    assert ax.get_xlim()[0] < drawn[:, 0].min() < 0
    label = c2s.pl.clade_growth(table.assign(pvals_adj=table.index / 1000), n_genes=3, show=False).get_ylabel()
    assert label == "shown: 3 of the\n50 significant"


@pytest.mark.ecosystem
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("tool", TOOLS)
def test_a_treedata_object_and_its_views(forest, tool):
    import treedata

    rng = np.random.default_rng(0)
    obs = pd.DataFrame(index=[leaf for graph in forest for leaf in leaves(graph)])
    X = np.log1p(rng.poisson(np.exp(np.vstack([drifting(graph, 5, 5, rng) for graph in forest])))).astype("f4")
    tdata = treedata.TreeData(X, obs, obst=dict(zip("ABCDEF", forest, strict=True)))
    for cells, tree, graphs in ((slice(None), "B", forest[1]), (slice(None, None, 2), list("ABCDEF"), forest)):
        expected = tool(ad.AnnData(X, obs)[cells], tree=graphs, depth_key="time")
        pd.testing.assert_frame_equal(tool(tdata[cells], tree=tree, depth_key="time"), expected)
