"""A figure that saves as a journal wants it. This imports matplotlib, so import it only to draw."""

from typing import Any

from matplotlib import rc_context, rcParams
from matplotlib.figure import Figure

RASTER_DPI = 300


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
