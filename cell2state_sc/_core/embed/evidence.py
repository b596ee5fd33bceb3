"""What held-out clones say of a fit, and how many vertices that supports."""

from dataclasses import dataclass, replace

import numpy as np

from ..compute.arrays import Array
from ..infer.estimate import SIGNIFICANT
from .heldout import Test

MIN_SHARE = 0.05  # of what is explained; smaller components are too minor to get a vertex
MIN_EXPLAINED = 0.006  # by the best component. Neutral traits that clone mates share reach half of it.
CHANCE_CLONES = 2  # By chance, a component can explain the share of the variance that this many clones hold.
FIRM_CLONES = 5  # Below that, a component is real, but its direction blurs with those of the next ones.


@dataclass(frozen=True)
class Evidence:
    tests: dict[str, Test]  # "fit" first
    spectrum: Array  # the share of the held-out variance that each component explains
    has_scale: bool  # The paper flavor spreads its variance over hundreds of targets, so all of its shares are tiny.
    n_arms: int

    def named(self, arms: list[str]) -> "Evidence":
        """With the arms' names in place of their numbers."""
        names = {f"fit:growth:{i}": f"fit:growth:{arm}" for i, arm in enumerate(arms)}
        return replace(self, tests={names.get(name, name): test for name, test in self.tests.items()})

    @property
    def test(self) -> Test:
        return self.tests["fit"]

    @property
    def _relevance_level(self) -> float:
        return MIN_SHARE * float(self.spectrum.clip(0).sum())

    @property
    def _chance_level(self) -> float:
        return CHANCE_CLONES / self.test.n_clones if self.has_scale else self._relevance_level

    @property
    def line(self) -> float:
        """What a component must explain to add a vertex."""
        return max(self._relevance_level, self._chance_level)

    @property
    def n_predictive(self) -> int:
        """The leading components that predict held-out clones. Read-outs use no others.

        A row never saw its own clone, but the other rows did. In a component of mere noise that is all there is to
        find, and a read-out would hand a clone its own outcome back.
        """
        return int(np.sum(self.spectrum > self._chance_level)) if self.test.decisive < SIGNIFICANT else 0

    @property
    def n_scored(self) -> int:
        """The components on which scores group the cells. Averaged maps agree on their noise, so that is left out."""
        return max(self.n_predictive, self.n_vertices - 1) if self.has_scale else len(self.spectrum)

    @property
    def weakness(self) -> str:
        """Why the fit deserves no vertices. Empty if it does."""
        test = self.test
        if test.decisive >= SIGNIFICANT:
            return f"early state does not predict the future of held-out {test.units} (p = {test.decisive:.2g})"
        # One arm's signal is a smaller share of several. Traits that show in all arms are not, hence only the root.
        if self.has_scale and self.spectrum.max() < MIN_EXPLAINED / np.sqrt(self.n_arms):
            return (
                f"early state predicts too little of held-out {test.units} (R² = {test.r2:.2g}, "
                f"p = {test.decisive:.2g}), as when clone mates merely share neutral traits"
            )
        return ""

    @property
    def n_vertices(self) -> int:
        """One more than the components above the line."""
        return 0 if self.weakness else 1 + max(1, int(np.sum(self.spectrum > self.line)))

    @property
    def n_firm(self) -> int:
        """The vertices that hold even in a continuum. With many clones they are all of `n_vertices`."""
        if self.weakness or not self.has_scale:
            return self.n_vertices
        relevant = np.sort(self.spectrum[self.spectrum > self._relevance_level])
        # Where further components together exceed chance, a line between two vertices would swing among them.
        fewest = 2 if relevant[:-1].sum() > self._chance_level else 1
        return 1 + max(fewest, int(np.sum(relevant > FIRM_CLONES / self.test.n_clones)))
