from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any, Literal

import numpy as np
from anndata import AnnData

from .. import _log
from .._adapter import nuisance, representation
from .._adapter.batches import warn_of_batches
from .._adapter.clones import roles
from .._adapter.columns import check_object, listed
from .._adapter.empty_arms import as_stored, in_words
from .._adapter.experiment import Reading
from .._adapter.obs_state import Encoding
from .._core.embed.flavor import FLAVORS
from .._core.embed.settings import Settings
from .._core.predict.fit import fit
from .._core.predict.polytope import Polytope
from .._core.predict.support import MIN_SUPPORT
from .._docs import shared_docs
from .._store import ownership, write
from .._store.keys import Keys
from .._store.record import Record
from ._shared import provenance, replicates

Time = str | float


@shared_docs
def cell2state(
    adata: AnnData,
    clone_key: str,
    time_key: str | None = None,
    *,
    bulk_key: str | None = None,
    source: Time | Sequence[Time] | None = None,
    target: Time | Sequence[Time] | None = None,
    replicate_key: str | None = None,
    subject_key: str | None = None,
    sample_key: str | None = None,
    covariates: str | Sequence[str] | None = None,
    condition_key: str | None = None,
    empty_arms: Literal["vanished", "skip"] | Mapping[Any, str] | None = None,
    use_rep: str | Sequence[str] | None = None,
    n_pcs: int | None = None,
    n_comps: int = 8,
    flavor: Literal["auto", "paper"] = "auto",
    features: Literal["fourier", "nystroem", "exact"] | None = None,
    gamma: float | None = None,
    n_features: int | None = None,
    n_basis: int | None = None,
    ridge: tuple[float, float] | None = None,
    key_added: str = "cell2state",
    rng: int | np.random.Generator | None = 0,
    copy: bool = False,
) -> AnnData | None:
    r"""Embed cells so that those with like futures lie together.

    With kernel features :math:`\phi` of early cells and :math:`\psi` of their clones' late cells, the embedding is
    :math:`\phi(x)^\top (\Sigma_0 + \lambda_0)^{-1} C V`. Here :math:`C` sums :math:`\phi\psi^\top` over clones, and
    :math:`V` holds the leading directions of what is predicted. See :doc:`/algorithm`.

    The fit is tested on held-out clones, or subjects. If early state predicts nothing (p ≥ 0.05) or next to nothing,
    it warns and names no vertices. :func:`~cell2state_sc.get.evidence` has the tests.

    Parameters
    ----------
    adata
        Cells of all times, barcoded or not, after ``sc.pp.pca`` or with another representation.
    clone_key, time_key
        Columns of ``obs``. :doc:`/input` lists the forms they may take.
    bulk_key
        The counts that :func:`~cell2state_sc.pp.add_bulk` added. They alone are then the future, and bring their own
        arms. All cells are source cells, unless ``time_key`` and ``source`` choose some. See :doc:`/bulk`.
    source, target
        The early and the late time, or lists of them. By default the last time is the target,
        and every time before the target is the source.
    replicate_key
        Column of ``obs`` with separately barcoded experiments. A clone is then a barcode within
        a replicate, and what merely tells replicates apart is no signal.
    subject_key
        Column of ``obs`` with the independent units that hold the clones: patients, animals or founder tags. Folds
        then hold out whole subjects, and every test and interval counts them. It takes nothing out, so pass patients
        as ``replicate_key`` too. A test takes three subjects. See :ref:`which-column`.
    sample_key
        Column of ``obs`` with the mouse or well of each late cell, where each clone was split over several. A state,
        a gene or a prediction must then stand against the differences between the samples of an arm. Early cells
        need no value. Without it, each arm is one sample.
    covariates
        Columns of ``obs`` whose effect is no signal, such as sequencing depth. The source cells' values are read.
    condition_key
        Column of ``obs`` with the arms, such as a vehicle and drugs. A cell's future is then its descendants' state
        and number in each arm. If the source cells share one value or have none, every clone was split over all
        arms. If they carry the arms' own labels, each clone belongs to one arm.
    empty_arms
        For a replicate whose clones have no descendant in some arm, or none at all. ``"vanished"`` counts its clones
        as dead there, and ``"skip"`` says that the arm was not run. A mapping says it for each replicate,
        or for pairs such as ``("donor 1", "drug")``. By default an arm was run if any of its cells was sequenced. If
        none was, survival and growth there are refused.
    use_rep
        Key of ``obsm``, or ``"X"``. By default ``"X_pca"``, else ``"pca"``, else with at most 50 genes ``"X"``.
        Or one or more columns of ``obs``, such as cell types or the measurements of an index sort. Numbers are
        standardised. A column that only the early or only the late cells have describes that time alone.
    n_pcs
        Use this many columns of the representation. 0 means ``use_rep="X"``.
    n_comps
        Dimensions of the embedding.
    flavor
        ``"auto"`` tunes itself on held-out clones, and embeds each barcoded cell by a map that never saw its
        clone. ``"paper"`` is the paper's Algorithm 1, which does neither and overfits.
    features
        How the kernel is approximated. ``"auto"`` takes ``"nystroem"`` and ``"paper"`` takes ``"fourier"``.
        ``"exact"`` has a limit of 2,000 barcoded source cells (auto) or 6,000 linked cells (paper).
    gamma
        The kernel's inverse squared width. In ``"paper"`` it is in the paper's units, and defaults to 1 / mean
        squared distance. In ``"auto"`` it is a multiple of that.
    n_features
        The paper's D: Fourier features or landmarks.
    n_basis
        The paper's d: the leading kernel components that are kept. ``"auto"`` applies it to descendants alone.
    ridge
        The paper's (λ0, λ1), for ancestors and descendants. In ``"auto"`` λ1 is relative to the largest variance.
    key_added
        Replaces ``cell2state`` in the names below. Results derived from an earlier fit of this key are removed.
    rng
        Seed or generator. The same seed gives the same result.
    {copy}

    Returns
    -------
    ``None``, or the copy. These fields are written:

    ``obsm["X_cell2state"]``
        The embedding of every cell.
    ``obsm["cell2state_membership"]``, ``obs["cell2state_vertex"]``
        See :func:`~cell2state_sc.tl.vertices`.
    ``obs["cell2state_role"]``
        ``ancestor`` or ``descendant`` in a clone seen at both times, else ``source``, ``target`` or ``other`` by
        time. Only the rows of ancestors and source cells are predictions; the others are extrapolation.
    ``obs["cell2state_support"]``
        0 to 1: how like the training cells a cell is. Below 0.05 it gets no vertex label.
    ``obs["cell2state_growth"]``
        Expected sampled descendants per barcoded source cell, over all arms. With bulk counts, their amount.
    ``obs["cell2state_fold"]``
        The fold of the cell's clone, in which predictions hold it out, or -1.
    ``obsm["cell2state_heldout"]``
        With ``flavor="paper"``: the embedding from maps that never saw the cell's clone.
    ``uns["cell2state"]``
        ``params``, the fitted map, ``spectrum``, and ``heldout`` with ``r2`` and ``pvalue``.

    Examples
    --------
    >>> adata = c2s.datasets.simulate()
    >>> sc.pp.normalize_total(adata)
    >>> sc.pp.log1p(adata)
    >>> sc.pp.pca(adata)
    >>> c2s.tl.cell2state(adata, "clone", "day")
    >>> adata.uns["cell2state"]["heldout"]["pvalue"] < 0.001
    True
    """
    check_object(adata)
    settings = Settings(flavor, n_comps, features, gamma, n_features, n_basis, ridge)
    seed = int(rng) if isinstance(rng, int | np.integer) else int(np.random.default_rng(rng).integers(2**31))
    if bulk_key is not None:
        of_late_cells = {"sample_key": sample_key, "condition_key": condition_key, "empty_arms": empty_arms}
        _check_bulk(time_key, source, flavor, target=target, **of_late_cells)
    elif time_key is None:
        raise TypeError("Pass `time_key`, the obs column that tells early from late cells, or `bulk_key` for counts.")
    if condition_key is not None and not FLAVORS[flavor].takes_arms:
        raise ValueError(f"flavor={flavor!r} knows no arms. Leave `flavor` out, or fit each arm's cells on their own.")
    if empty_arms is not None and replicate_key is None:
        raise ValueError("`empty_arms` is about replicates. Pass the donors or samples as `replicate_key` too.")
    params: dict[str, Any] = {
        "clone_key": clone_key,
        "time_key": time_key,
        "bulk_key": bulk_key,
        "source": source,
        "target": target,
        "replicate_key": replicate_key,
        "subject_key": subject_key,
        "sample_key": sample_key,
        "covariates": nuisance.names_of(covariates) or None,
        "condition_key": condition_key,
        "empty_arms": as_stored(empty_arms),
        "n_pcs": n_pcs,
        "rng": seed,
    }
    reading = Reading.of(adata, params)
    params |= {"source": reading.source, "target": reading.target}
    params["use_rep"] = representation.choose(adata, use_rep, n_pcs)
    ownership.check_key(adata, key_added, params["use_rep"])
    encoding, futures = None, reading.futures
    if columns := representation.obs_columns(adata, params["use_rep"]):
        encoding = Encoding.learn(adata, columns, reading.is_source)
    blocks = (
        representation.of_obs(adata, encoding) if encoding else representation.read(adata, params["use_rep"], n_pcs)
    )
    if encoding and not bulk_key and not np.ptp(encoding.matrix(adata)[reading.is_target], axis=0).any():
        _log.warn(
            f"The late cells do not differ in {listed(columns)}, so the fit learns only how many they are. To learn "
            "what they become, add the column of their cell types to `use_rep`."
        )
    is_source, is_target, arms = reading.is_source, reading.is_target, reading.clones.arms
    _log_design(reading, params)
    replicates.warn_if_alone(futures.units, "the fit")

    result = fit(blocks, futures, settings, np.random.default_rng(seed))
    cells, maps, keys = result.cells, result.maps, Keys(key_added)
    familiar = is_source & (cells.support >= MIN_SUPPORT)
    weights = futures.units.row_weights(adata.n_obs)[familiar]
    record = Record(
        params=params | vars(maps.settings),
        given=[name for name, value in vars(settings).items() if value is not None],
        evidence=maps.evidence.named(arms.names if arms else []),
        arms=arms,
        version=version("cell2state_sc"),
        singular_values=maps.singular_values,
        model=result.model,
        polytope=Polytope.supported(cells.embedding[familiar], weights, maps.evidence),
        probes=result.probes,
        encoding=encoding,
        annotations=provenance.annotations(adata, key_added, futures.ancestors),
    )
    _report(record, int(is_source.sum() - familiar.sum()))
    if record.vertex_names and not encoding:
        warn_of_batches(adata, blocks, futures, params)

    update = write.cell_fields(keys, cells, roles(futures, is_source, is_target))
    update |= write.vertex_fields(keys, record, cells.embedding, familiar)
    if FLAVORS[flavor].in_sample:
        update.obsm[keys("heldout")] = cells.heldout
    return write.save(adata, key_added, record, update, copy=copy, anew=True)


def _check_bulk(time_key: str | None, source: Any, flavor: str, **of_late_cells: Any) -> None:
    if given := [f"`{name}`" for name, value in of_late_cells.items() if value is not None]:
        raise ValueError(
            f"With `bulk_key`, the counts and their samples are the future. Leave out {given[0]}: arms and mice are "
            "named in `pp.add_bulk`."
        )
    if source is not None and time_key is None:
        raise ValueError("`source` chooses among the times in `time_key`. Pass that too.")
    if not FLAVORS[flavor].takes_arms:
        raise ValueError(f"flavor={flavor!r} needs the state of late cells, which bulk counts lack. Leave it out.")


def _report(record: Record, n_unfamiliar: int) -> None:
    params, test = record.params, record.evidence.test
    units = test.units
    _log.info(
        f"    chose {params['n_features']} {params['features']} features, gamma {params['gamma']:.3g}, ridge "
        f"{np.round(params['ridge'], 4)}\n"
        f"    held-out {units}: R² = {test.r2:.3f}, p = {test.pvalue:.2g}; {len(record.vertex_names)} vertices; "
        f"{n_unfamiliar:,} source cells are too unlike the training cells for a label"
    )
    if record.evidence.weakness:
        _log.warn(
            f"With {test.n_clones:,} clones{replicates.of_subjects(test.n_subjects)}, {record.evidence.weakness}. So "
            f"no vertices are named, and patterns in the embedding may be noise. More {units} or times may help; "
            "`c2s.tl.vertices(adata, n_vertices=...)` forces vertices."
        )
    elif test.r2 < 0:
        advice = " The default flavor is tuned against this." if FLAVORS[params["flavor"]].in_sample else ""
        _log.warn(
            f"The fit points the right way on held-out {units} (p = {test.decisive:.2g}), but overshoots so far "
            f"that it predicts them worse than their mean does (R² = {test.r2:.2g}). Much of the embedding is "
            f"noise.{advice}"
        )


def _log_design(reading: Reading, params: dict[str, Any]) -> None:
    futures, clones = reading.futures, reading.clones
    no_replicate = f", {np.sum(clones.replicates.codes < 0):,} without a replicate" if params["replicate_key"] else ""
    subjects = replicates.of_subjects(futures.units.count_subjects(futures.linked))
    no_subject = "" if clones.subjects is None else f", {np.sum(clones.subjects.codes < 0):,} without a subject"
    source = listed(params["source"]) if params["source"] else "all cells"
    target = listed(params["target"]) if futures.cells else f"the counts {params['bulk_key']!r}"
    late = f", {len(futures.late.rows):,} descendants" if futures.cells else ""
    _log.info(
        f"cell2state from {source} to {target}, on {params['use_rep']}\n"
        f"    linked {futures.linked.sum():,} clones{subjects}: {len(futures.ancestors):,} ancestors{late}; "
        f"{np.sum(~futures.linked):,} more clones have no descendant\n"
        f"    left out of the fit: {np.sum(clones.barcodes.codes < 0):,} cells without a barcode, "
        f"{np.sum(reading.times.codes < 0):,} without a time{no_replicate}{no_subject}"
    )
    if futures.undecided is not None and (empty := in_words(futures.undecided, futures, clones)):
        _log.info(f"    left out of growth, as they have no late cell (see `empty_arms`): {empty}")
    if (fewest := futures.fewest_cells) > 1:
        _log.info(
            f"    clones under {fewest} cells were filtered out, so survival and growth take {fewest} early cells"
        )
    if clones.arms is None or len(clones.arms.names) == 1:
        return
    if clones.arms.paired:
        _log.info(f"    every clone was split over the arms {listed(clones.arms.names)}: they are compared in pairs")
    else:
        _log.info(
            f"    the arms {listed(clones.arms.names)} have their own source cells: they are compared between clones"
        )
