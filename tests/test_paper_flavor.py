import numpy as np
import planted
import pytest
from scipy.linalg import fractional_matrix_power
from scipy.spatial.distance import pdist
from sklearn.decomposition import KernelPCA


def by_pairs(adata, gamma, n_basis, ridge):
    """Algorithm 1 with scikit-learn's kernel PCA and a loop over pairs. Gives the ancestors and their rows."""
    clone, early = adata.obs["clone"].to_numpy(), planted.early(adata)
    linked = np.isin(clone, list(set(clone[early]) & set(clone[~early])))
    X, clone, early = adata.obsm["X_pca"][linked].astype("f8"), clone[linked], early[linked]
    white = np.linalg.svd(X - X.mean(0), full_matrices=False)[0]
    F = KernelPCA(n_basis, kernel="rbf", gamma=gamma, eigen_solver="dense").fit_transform(white)
    cross = np.zeros((n_basis, n_basis))
    for i in np.flatnonzero(early):
        for j in np.flatnonzero(~early & (clone == clone[i])):
            cross += np.outer(F[i], F[j]) / np.sum(early & (clone == clone[i]))
    left, right = (
        fractional_matrix_power(F[side].T @ F[side] + penalty * np.eye(n_basis), -0.5)
        for side, penalty in zip((early, ~early), ridge, strict=True)
    )
    U, S, _ = np.linalg.svd(left @ cross @ right)
    return np.flatnonzero(linked)[early], F[early] @ left @ U[:, :8] * S[:8]


def distance_error(ours, theirs):
    return np.linalg.norm(pdist(ours) - pdist(theirs)) / np.linalg.norm(pdist(theirs))


@pytest.mark.parametrize("ridge", [(0.1, 0.0), (1.0, 0.5)])
@pytest.mark.parametrize(("features", "tolerance"), [("exact", 1e-5), ("nystroem", 1e-5), ("fourier", 0.1)])
def test_is_algorithm_1(features, tolerance, ridge):
    adata = planted.states(80, dims=4)
    planted.fit(adata, flavor="paper", features=features, gamma=20.0, n_basis=20, ridge=ridge)
    rows, expected = by_pairs(adata, 20.0, 20, ridge)
    assert distance_error(adata.obsm["X_cell2state"][rows], expected) < tolerance


def test_defaults_are_recorded_and_the_test_is_reported():
    with pytest.warns(UserWarning, match=r"worse than their mean does \(R² = -0.*default flavor"):
        adata = planted.fit(planted.states(100), flavor="paper")
    params, roles = adata.uns["cell2state"]["params"], adata.obs["cell2state_role"].value_counts()
    assert (params["features"], params["n_features"], list(params["ridge"])) == ("fourier", 2000, [0.1, 0])
    assert params["n_basis"] == roles["ancestor"]
    assert params["gamma"] == pytest.approx((roles["ancestor"] + roles["descendant"]) / (2 * 8))
    assert planted.pvalue(adata) < 0.01 and adata.uns["cell2state"]["heldout"]["r2"] < 0


def test_shuffled_clones_fail_the_test():
    with pytest.warns(UserWarning, match="does not predict"):
        planted.fit(planted.shuffled(planted.states(300)), flavor="paper", n_features=200)


@pytest.mark.parametrize("flavor", ["paper", "auto"])
def test_exact_kernel_refuses_large_data(flavor):
    with pytest.raises(ValueError, match="limit of .* Use features='nystroem'"):
        planted.fit(planted.states(2000), flavor=flavor, features="exact")


def test_theorem_1_error_in_distances_shrinks_with_clones():
    """With three discrete states on each side, the true distance between two futures is known in closed form."""
    law = np.array([[0.8, 0.1, 0.1], [0.1, 0.6, 0.3], [0.2, 0.2, 0.6]])
    truth = pdist(law / np.sqrt(law.mean(0)))

    def error(n_clones, seed):
        rng = np.random.default_rng(seed)
        state = np.arange(n_clones) % 3
        fate = rng.multinomial(1, law[state]).argmax(1)
        adata = planted.pack(np.eye(6)[state], range(n_clones), np.eye(6)[3 + fate], range(n_clones))
        planted.fit(adata, flavor="paper", n_features=100, n_basis=5, ridge=(1e-6, 0))
        return np.abs(np.sqrt(n_clones) * pdist(adata.obsm["X_cell2state"][:3]) - truth).max()

    few, some, many = (np.mean([error(n, seed) for seed in range(5)]) for n in (90, 900, 9000))
    assert some < few / 2
    assert many < some / 2
    assert many < 0.05
