"""A time course of any size in 50 principal components, with each early cell's true fate probabilities."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

N_PCS, N_FATES = 50, 4
SPREAD = np.linspace(2, 1, N_PCS, dtype="f4") + 3 * 0.6 ** np.arange(N_PCS, dtype="f4")


@dataclass
class Course:
    """Cells in random order. A third are early, and a clone has six cells on average."""

    clone: np.ndarray
    fate: np.ndarray  # -1 for early cells
    law: np.ndarray  # clones x fates

    @classmethod
    def draw(cls, n_cells: int, seed: int = 0) -> "Course":
        rng = np.random.default_rng(seed)
        law = rng.dirichlet(np.full(N_FATES, 0.3), n_cells // 6).astype("f4")
        size = rng.lognormal(0, 0.7, len(law))
        clone = rng.choice(len(law), n_cells, p=size / size.sum()).astype("i4")
        fate = (rng.random(n_cells, "f4")[:, None] > law.cumsum(1)[clone, :-1]).sum(1).astype("i1")
        return cls(clone, np.where(rng.random(n_cells) < 1 / 3, np.int8(-1), fate), law)

    def pcs(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Priming shifts four minor components of early cells. Fate shifts four major ones of late cells."""
        fate, clone = self.fate[start:stop], self.clone[start:stop]
        X = np.random.default_rng(start).standard_normal((len(fate), N_PCS), "f4") * SPREAD
        late = np.flatnonzero(fate >= 0)
        X[fate < 0, 10 : 10 + N_FATES] += 5 * self.law[clone[fate < 0]]
        X[late, fate[late]] += 15
        X[late, N_FATES] += 10
        return X

    def obs(self, barcoded: Any = True) -> pd.DataFrame:
        columns = {
            "clone": np.where(barcoded, self.clone, -1),
            "day": np.where(self.fate < 0, np.int8(2), np.int8(6)),
            "fate": pd.Categorical.from_codes(self.fate + 1, ["early", *(f"F{i}" for i in range(N_FATES))]),
        }
        return pd.DataFrame(columns, index=np.arange(len(self.clone)).astype(str))
