"""The one plot style, and figures as PNG, SVG or PDF."""

from typing import TYPE_CHECKING, Any

from genoscan.core.errors import OptionError
from genoscan.core.optional import require_extra
from genoscan.core.output_files import OutputFiles
from genoscan.core.paths import PathLike, is_gzip_name, wrap_write_errors
from genoscan.formats.suffixes import FIGURE_FORMATS, get_format

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which color-blind readers can distinguish.
BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY_BLUE = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"
GRAY = "#666666"
PALETTE = (BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY_BLUE)
REFERENCE_LINE: dict[str, Any] = {"color": GRAY, "linestyle": ":", "linewidth": 1}

_DOTS_PER_INCH = 300
# Journals refuse Type 3 fonts, and text that stays text can be edited.
_EDITABLE_TEXT: Any = {"pdf.fonttype": 42, "svg.fonttype": "none"}


def create_figure(size: tuple[float, float], rows: int = 1, columns: int = 1, **options: Any) -> tuple["Figure", Any]:
    """Return a figure of `size` inches and its axes. `options` are those of `Figure.subplots`."""
    from matplotlib.figure import Figure

    figure = Figure(size, layout="constrained")
    axes = figure.subplots(rows, columns, **options)
    for panel in figure.axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.set_prop_cycle(color=PALETTE)
    return figure, axes


class FigureWriter:
    """Validates and reserves the path before the work, and writes the format that its suffix names."""

    def __init__(self, outputs: OutputFiles, path: PathLike) -> None:
        if get_format(path) not in FIGURE_FORMATS or is_gzip_name(path):
            raise OptionError(f"cannot tell the format of {path}; end its name in .png, .svg or .pdf")
        require_extra("plot", "matplotlib")
        self._path, self._stream = path, outputs.open(path)

    def write(self, figure: "Figure") -> None:
        from matplotlib import rc_context

        with wrap_write_errors(self._path), rc_context(_EDITABLE_TEXT):
            figure.savefig(self._stream, format=get_format(self._path), dpi=_DOTS_PER_INCH)
