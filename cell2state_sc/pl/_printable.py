"""A figure that saves as a journal wants it. This imports matplotlib, so import it only to draw."""

from typing import Any

from matplotlib import rc_context, rcParams
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine

RASTER_DPI = 300  # what journals ask of colour images
N_PASSES = 3  # enough for square 3-D axes, which move only part of the way in each


class SettledLayout(TightLayoutEngine):
    """Resized axes get other ticks, whose labels may need more room than a single pass has left them."""

    def execute(self, fig: Figure) -> None:
        for _ in range(N_PASSES):
            super().execute(fig)


class Printable(Figure):
    def tight_layout(self, **options: Any) -> None:
        """Subfigures are laid out already, and that layout knows nothing of them."""
        if not self.subfigs:
            super().tight_layout(**options)

    def savefig(self, *args: Any, **options: Any) -> None:
        """Text stays editable in PDF and SVG, and dots are sharp unless the user has set a resolution."""
        dpi = RASTER_DPI if rcParams["savefig.dpi"] == "figure" else rcParams["savefig.dpi"]
        with rc_context({"svg.fonttype": "none", "pdf.fonttype": 42, "savefig.dpi": dpi}):
            super().savefig(*args, **options)
