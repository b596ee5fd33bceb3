"""Read a fit back from an AnnData object."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._adapter import nuisance, representation, targets
from .._adapter.bulk import Bulk
from .._adapter.clones import PROJECTED, SOURCE_ROLES, Clones
from .._adapter.columns import Labels, check_object, column, listed, loaded
from .._adapter.experiment import with_exposure
from .._adapter.missed import Unbarcoded
from .._adapter.question import Question
from .._core.compute.arrays import Array
from .._core.compute.blocks import Blocks
from .._core.design.futures import Futures
from .._core.design.units import MIN_CLONES
from .._core.embed.flavor import FLAVORS
from .._core.predict.support import MIN_SUPPORT
from .._core.predict.target import Target
from . import format
from .keys import Keys
from .ownership import fit_keys, is_joined, owned

REPRESENTATION_CHECK_CELLS = 20  # Any change to a representation moves nearly all cells.


class Stored:
    """A fit as `tl.cell2state` or `tl.project` left it. All that is per cell comes from `obs` and `obsm`."""

    def __init__(self, adata: AnnData, key: str) -> None:
        check_object(adata)
        if not format.is_fit(adata.uns.get(key)):
            others = fit_keys(adata)
            raise KeyError(
                f"There is no fit under key={key!r}. Run `c2s.tl.cell2state(adata, clone_key, time_key)` first"
                + (f", or pass as `key` one of {listed(others)}." if others else ".")
            )
        self.adata, self.keys = adata, Keys(key)
        if is_joined(adata, key):
            raise ValueError(
                f"The cells' results do not all come from the fit in adata.uns[{key!r}]. Separately fitted samples "
                f"were joined, or obsm[{self.keys.embedding!r}] or obs[{self.keys('growth')!r}] was changed. Run "
                "`c2s.tl.cell2state` again. Joined samples first need one representation for all, as from `sc.pp.pca`, "
                "and the column of samples as `replicate_key`."
            )
        self.record = format.read(adata.uns[key], key)
        self.params, self.model, self.polytope = self.record.params, self.record.model, self.record.polytope
        self.evidence = self.record.evidence
        self.pvalue, self.vertex_names = self.evidence.test.decisive, self.record.vertex_names
        self.flavor = FLAVORS[self.params["flavor"]]

    def _missing(self, slot: str, name: str) -> KeyError:
        return KeyError(
            f"adata.{slot}[{name!r}], which the fit needs, is gone. Put it back or run `c2s.tl.cell2state` again."
        )

    def obs(self, field: str) -> Any:
        if self.keys(field) not in self.adata.obs.columns:
            raise self._missing("obs", self.keys(field))
        return column(self.adata, self.keys(field), "key")

    def obsm(self, name: str) -> Array:
        if name not in self.adata.obsm:
            raise self._missing("obsm", name)
        return np.asarray(self.adata.obsm[name])

    @cached_property
    def embedding(self) -> Array:
        return self.obsm(self.keys.embedding)

    @cached_property
    def heldout(self) -> Array:
        """The embedding in which no row has seen its own clone."""
        in_sample = self.flavor.in_sample and not self.roles.mask(PROJECTED).any()
        return self.obsm(self.keys("heldout")) if in_sample else self.embedding

    @cached_property
    def placed(self) -> Array:
        """The cells in the space of the vertices."""
        return self.record.lens(self.heldout, self.fold) if self.record.lens else self.embedding

    @property
    def predictive_part(self) -> Array:
        """Its components that predict held-out clones."""
        return self.heldout[:, : self.evidence.n_predictive]

    @cached_property
    def roles(self) -> Labels:
        return Labels.of(self.obs("role"))

    @cached_property
    def is_source(self) -> Array:
        """The cells whose future is asked for."""
        mask = self.roles.mask(*SOURCE_ROLES)
        if not mask.any():
            raise ValueError(f"adata has no source cells left (see obs[{self.keys('role')!r}]). Use the whole object.")
        return mask

    @cached_property
    def is_target(self) -> Array:
        return self.roles.mask("descendant", "target")

    @property
    def is_familiar(self) -> Array:
        return self.is_source & (self.obs("support").to_numpy() >= MIN_SUPPORT)

    @property
    def fold(self) -> Array:
        return self.obs("fold").to_numpy()

    @property
    def has_clones(self) -> bool:
        return not self.roles.mask(PROJECTED).all()

    @cached_property
    def clones(self) -> Clones:
        if not self.has_clones:
            raise ValueError(
                "These cells were projected, so they have no fit of their own. Call this on the reference, or fit "
                "them. Of their clones, only `c2s.tl.evaluate` reads what they did."
            )
        names = [self.params[name] for name in ("clone_key", "replicate_key", "subject_key")]
        for name in (*names, self.params["condition_key"]):
            if name is not None and name not in self.adata.obs.columns:
                raise self._missing("obs", name)
        clones = Clones.read(self.adata, *names)
        if self.record.arms is None:
            return clones
        if self.record.arms.bulk_key:
            bulk = Bulk.read(self.adata, self.record.arms.bulk_key)
            if bulk.sheet.arm_names != self.record.arms.names:
                raise ValueError(
                    f"The arms of the counts {bulk.key!r} are no longer those of the fit, "
                    f"{listed(self.record.arms.names)}. Run `c2s.tl.cell2state` again."
                )
            return clones.in_bulk(bulk, self.record.arms)
        labels = Labels.of(column(self.adata, self.params["condition_key"], "condition_key"))
        if not labels.mask(*self.record.arms.names)[self.roles.mask("descendant")].all():
            raise ValueError(
                f"The arms in {self.params['condition_key']!r} are no longer those of the fit, "
                f"{listed(self.record.arms.names)}. Put the column back or run `c2s.tl.cell2state` again."
            )
        return clones.in_arms(self.record.arms, labels)

    @cached_property
    def as_sampled(self) -> Futures:
        """The futures before `empty_arms` and any nuisance."""
        futures = self.clones.link(self.is_source, self.roles.mask("descendant"))
        fold = self.fold[futures.units.rows]
        if futures.units.splits_a_unit(fold) or (fold < 0).any():
            subjects = f" or the subjects in {self.params['subject_key']!r}" if self.params["subject_key"] else ""
            raise ValueError(
                f"The clones in {self.params['clone_key']!r}{subjects} are no longer those of the fit. Put the column "
                "back or run `c2s.tl.cell2state` again, as you must after joining separately fitted samples."
            )
        return futures

    @cached_property
    def futures(self) -> Futures:
        futures = self._with_times(with_exposure(self.as_sampled, self.clones, self.is_target, self.params))
        if (sample_key := self.params["sample_key"]) is not None and sample_key not in self.adata.obs.columns:
            raise self._missing("obs", sample_key)
        return nuisance.with_samples(futures, self.adata, sample_key)

    def adjusted(self, covariates: Sequence[str] = ()) -> Futures:
        """The futures with the covariates of the fit, and these further ones."""
        names = nuisance.names_of(self.params["covariates"])
        for name in names:
            if name not in self.adata.obs.columns:
                raise self._missing("obs", name)
        return nuisance.with_covariates(self.futures, self.adata, nuisance.names_of([*names, *covariates]))

    def observe(self, question: Question, futures: Futures) -> list[Target]:
        """The outcome in each arm of the question."""
        return question.observe(self.adata, futures, self.clones)

    def target(
        self, question: Question, futures: Futures, minimum: int = MIN_CLONES, *, all_occur: bool = True
    ) -> Target:
        """What was observed in answer to the question, of at least `minimum` clones."""
        asked = self.record.predictions.get(question.outcome)
        is_outcome = question.outcome in ("growth", "survival", self.params["bulk_key"], *self.adata.obs.columns)
        if asked and not is_outcome and question.outcome not in self.adata.var_names:
            arms = {"condition": asked.condition, "control": asked.control}
            options = "".join(f", {name}={arm!r}" for name, arm in arms.items() if arm is not None)
            raise ValueError(f"{question.outcome!r} names a prediction. Pass its outcome: {asked.outcome!r}{options}.")
        # The embedding will not do for states: it places barcoded cells by other maps.
        blocks = self._representation if self.has_representation else None
        cells = Unbarcoded(self.adata, self.clones, self.params["time_key"], self.is_source, self.is_target, blocks)
        observed = question.observe(self.adata, futures, self.clones, all_occur=all_occur)
        return targets.target(question, observed, futures, cells, self.predictive_part, minimum)

    def _with_times(self, futures: Futures) -> Futures:
        time_key = self.params["time_key"]
        if max(len(self.params["source"]), len(self.params["target"])) <= 1:
            return futures
        if time_key not in self.adata.obs.columns:
            raise self._missing("obs", time_key)
        return nuisance.with_times(futures, Labels.of(column(self.adata, time_key, "time_key")))

    @cached_property
    def linked(self) -> Futures:
        """The linked clones alone."""
        if self.futures.linked.sum() < 2:
            raise ValueError(
                f"Fewer than 2 clones still have both ancestors and descendants (see obs[{self.keys('role')!r}]). "
                "Call this before subsetting to one time."
            )
        return self.futures.select(self.futures.linked)

    def source_weights(self) -> Array:
        return self.futures.units.row_weights(self.adata.n_obs) if self.has_clones else np.ones(self.adata.n_obs, "f4")

    @cached_property
    def _representation(self) -> Blocks:
        use_rep = self.params["use_rep"]
        if encoding := self.record.encoding:
            if gone := [name for name in encoding.names if name not in self.adata.obs.columns]:
                raise self._missing("obs", gone[0])
            return representation.of_obs(self.adata, encoding)
        if not self.has_representation:
            raise self._missing("obsm", use_rep)
        return representation.read(self.adata, use_rep, self.params["n_pcs"])

    @cached_property
    def representation_changed(self) -> bool:
        """Whether a few cells no longer get their stored values.

        Cells inside the fit have rows from other maps, so without any outside it their support has to tell.
        """
        if self._representation.n_columns != len(self.model.map.center):
            return True
        if len(rows := np.flatnonzero(self.fold < 0)[:REPRESENTATION_CHECK_CELLS]):
            expected = self.embedding[rows]
            found = self.model.map(self._representation.take(rows))
            return not np.allclose(found, expected, atol=0.01 * np.abs(expected).max())
        support = self.obs("support").to_numpy("f8")
        # Near 0.5, the support is most sensitive to a change in the cell.
        rows = np.sort(np.argsort(np.abs(support - 0.5))[:REPRESENTATION_CHECK_CELLS])
        return not np.allclose(self.model.support(self._representation.take(rows)), support[rows], atol=0.02)

    @property
    def has_representation(self) -> bool:
        if self.record.encoding:
            return set(self.record.encoding.names) <= set(self.adata.obs.columns)
        use_rep = self.params["use_rep"]
        return use_rep in self.adata.obsm or (use_rep == "X" and self.adata.X is not None)

    @cached_property
    def blocks(self) -> Blocks:
        """The representation of the fit."""
        if self.representation_changed:
            raise ValueError(f"{self._representation.name} is no longer what the fit saw. Put it back or fit again.")
        return self._representation

    def vertices(self) -> Labels:
        """The vertices and the center, also those that no cell bears any more."""
        labels, names = Labels.of(self.obs("vertex")), [*self.vertex_names, "center"]
        if renamed := [name for name in labels.names if name not in names]:
            raise ValueError(
                f"obs[{self.keys('vertex')!r}] holds {listed(renamed)}, but the vertices are {listed(names[:-1])}. "
                "Restore it with `c2s.tl.vertices`. Then give your names with `c2s.tl.rename_vertices`, or keep them "
                "in a column of their own."
            )
        return labels.select(names)

    def require_vertices(self) -> None:
        if not self.vertex_names:
            raise ValueError(
                f"The fit has no vertices, as {self.record.vertex_weakness or 'none were asked for'}. "
                "To explore all the same, force some with `c2s.tl.vertices(adata, n_vertices=3)`."
            )

    def has_result(self, field: str) -> bool:
        return ("uns", self.keys(field)) in owned(self.adata, self.keys.key)

    def result(self, field: str, tool: str) -> Any:
        """A later tool's entry in `uns`."""
        if not self.has_result(field):
            raise KeyError(
                f"The fit has no {self.keys(field)!r} in adata.uns. Run `c2s.tl.{tool}` first, and again after "
                "each new fit or new vertices."
            )
        return loaded(self.adata.uns[self.keys(field)])

    def markers(self) -> pd.DataFrame:
        return format.read_markers(self.result("markers", "vertex_markers"))
