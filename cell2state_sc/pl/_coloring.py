"""What `color` names: an obs column, a gene, a prediction or a predicted fate."""

from dataclasses import dataclass
from typing import Any

from .._adapter.columns import listed
from .._adapter.outcomes import as_floats, is_numeric, is_stored, values_of
from .._adapter.question import Question
from .._core.compute.arrays import Array
from .._store.record import Prediction
from .._store.stored import Stored
from ._colors import colored_labels
from ._figure import GREY
from ._scales import DIVERGING, Limit, around_zero, limits
from ._text import words

FIELDS = {"vertex": "Vertices", "growth": "Expected growth", "support": "Support", "cluster": "Clusters"}


@dataclass(frozen=True)
class Coloring:
    """Numbers, or codes into `colors` with -1 for none."""

    title: str
    values: Array
    colors: dict[str, str] | None = None
    change: str = ""  # the unit of a change between arms, for which zero belongs in the middle of the scale
    of_vertices: bool = False

    @classmethod
    def of(cls, fit: Stored, name: str, rows: Array) -> "Coloring":
        if isinstance(name, str) and not is_stored(fit.adata, name):
            if name in fit.record.predictions:
                name = fit.keys.prediction(name)
            elif found := _predicted_fate(fit, name):
                prediction, fate = found
                values = fit.obsm(fit.keys.prediction(prediction.name))[rows, prediction.categories.index(fate)]
                return cls(f"P({fate}){in_arms(prediction)}", values, change=change_unit(fit, prediction))
        column = values_of(fit.adata, name, "color").iloc[rows]
        by_field = {fit.keys.prediction(each.name): each for each in fit.record.predictions.values()}
        title = _title(fit, name, by_field.get(name))
        if is_numeric(column):
            return cls(title, as_floats(column), change=change_unit(fit, by_field.get(name)))
        return cls(title, *colored_labels(fit, column), of_vertices=name == fit.keys("vertex"))

    @property
    def missing(self) -> tuple[str, str]:
        """The label and colour of cells without a code. Among vertices, grey is taken by the center."""
        return ("unfamiliar", "black") if self.of_vertices else ("NA", GREY)

    @property
    def default_cmap(self) -> str | None:
        return DIVERGING if self.change else None

    def limits(self, vmin: Limit, vmax: Limit) -> dict[str, Any]:
        return limits(self.values, vmin, vmax, around_zero(self.values, 99.5) if self.change else (None, None))


def in_arms(prediction: Prediction, against: str = "against") -> str:
    """The end of a title."""
    if prediction.control is not None:
        return f", {prediction.condition} {against} {prediction.control}"
    return "" if prediction.condition is None else f" in {prediction.condition}"


def change_unit(fit: Stored, prediction: Prediction | None) -> str:
    """Empty unless it compares arms."""
    if prediction is None or prediction.control is None:
        return ""
    if prediction.categories:
        return "difference in probability"
    return "log ratio" if Question(prediction.outcome).is_of_clones(fit.adata) else "difference"


def _title(fit: Stored, name: str, prediction: Prediction | None) -> str:
    if prediction is not None:
        return f"Predicted {words(prediction.outcome)}{in_arms(prediction)}"
    if name == fit.keys("vertex") and not fit.vertex_names:
        return "Source cells"
    if name not in fit.adata.obs.columns:
        return name  # a gene
    return {fit.keys(field): title for field, title in FIELDS.items()}.get(name, words(name))


def _predicted_fate(fit: Stored, name: str) -> tuple[Prediction, str] | None:
    found = [
        (prediction, fate)
        for prediction in fit.record.predictions.values()
        for fate in prediction.categories
        if name in (fate, f"{prediction.name}:{fate}")
    ]
    if len(found) > 1:
        choices = listed(f"{prediction.name}:{fate}" for prediction, fate in found)
        raise ValueError(f"`color`: several predictions have the fate {name!r}. Pass one of {choices}.")
    return found[0] if found else None
