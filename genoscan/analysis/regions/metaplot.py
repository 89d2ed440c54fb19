"""The figure of a profile: for each feature, the mean and the expected line above a sorted heat map."""

from collections.abc import Sequence
from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from genoscan.analysis.plotting import BLUE, REFERENCE_LINE, create_figure
from genoscan.analysis.regions.aggregation import FeatureProfile, average_blocks
from genoscan.analysis.regions.anchors import BinLayout

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_FIGURE_COLUMNS = 4
_MAX_IMAGE_ROWS = 500
_MAX_LABEL_WIDTH = 20  # characters that fit beside the upper panel
_PANEL_INCHES = (4.0, 5.6)
_NORMAL_QUANTILE = 1.959964  # of a 95% band
_COLOR_PERCENTILES = (1, 99)
_MISSING_COLOR = "#f3d9b1"


def draw_profiles(profiles: Sequence[FeatureProfile], layout: BinLayout, anchor_label: str, row_label: str) -> "Figure":
    columns = min(len(profiles), _MAX_FIGURE_COLUMNS)
    rows = -(-len(profiles) // columns)
    size = (_PANEL_INCHES[0] * columns + 0.4, _PANEL_INCHES[1] * rows)
    figure, axes = create_figure(size, 2 * rows, columns, sharex=True, squeeze=False, height_ratios=[2, 3] * rows)
    panels = list(zip(axes[::2].flat, axes[1::2].flat, strict=True))
    for profile, (curve_axes, image_axes) in zip(profiles, panels, strict=False):
        _draw_curve(curve_axes, profile, layout)
        _draw_heat_map(image_axes, profile, layout, row_label)
        image_axes.set_xlabel(f"Distance from {anchor_label} (bp)")
        image_axes.tick_params(labelbottom=True)
    for unused_axes in np.ravel(panels[len(profiles) :]):
        unused_axes.set_visible(False)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    figure.align_ylabels()
    return figure


def _draw_curve(axes: "Axes", profile: FeatureProfile, layout: BinLayout) -> None:
    centers = layout.offsets + layout.bin_size / 2
    half_width = _NORMAL_QUANTILE * profile.standard_error
    axes.fill_between(centers, profile.mean - half_width, profile.mean + half_width, color=BLUE, alpha=0.25, lw=0)
    axes.plot(centers, profile.mean, color=BLUE, linewidth=1.2, label="Mean, 95% band")
    axes.plot(centers, profile.expected, color="black", linewidth=0.9, linestyle="--", label="From G+C and CpG")
    axes.axvline(0, **REFERENCE_LINE)
    axes.set_title(profile.name, parse_math=False)
    axes.set_ylabel(fill(f"Mean {profile.unit}", _MAX_LABEL_WIDTH))


def _draw_heat_map(axes: "Axes", profile: FeatureProfile, layout: BinLayout, row_label: str) -> None:
    from matplotlib import colormaps

    matrix = profile.heat_map
    row_means = average_blocks(matrix, matrix.shape[1])[:, 0]
    sorted_rows = matrix[np.argsort(-row_means, kind="stable")]
    image = average_blocks(sorted_rows.T, -(-len(matrix) // _MAX_IMAGE_ROWS)).T
    color_limits = _choose_color_limits(image)
    # One hue of steadily falling lightness, so that the order of values survives printing in gray.
    colormap = colormaps["Blues"].with_extremes(bad=_MISSING_COLOR)
    extent = (-layout.upstream, layout.downstream, len(matrix), 0)
    drawn = axes.imshow(image, colormap, aspect="auto", interpolation="nearest", extent=extent, clim=color_limits)
    is_subset = len(matrix) < profile.total_regions
    count = f"{len(matrix):,} of {profile.total_regions:,}" if is_subset else f"{len(matrix):,}"
    axes.set_ylabel(f"{count} {row_label},\nsorted by mean")
    axes.set_yticks([])
    axes.spines[:].set_visible(True)
    axes.locator_params(axis="x", nbins=5, steps=[1, 2, 2.5, 5, 10])
    label = profile.unit[0].upper() + profile.unit[1:]
    axes.figure.colorbar(drawn, ax=axes, location="bottom", label=label, aspect=35, pad=0.02)


def _choose_color_limits(image: NDArray[np.float32]) -> tuple[float, float]:
    """Percentiles, so that a few outliers do not wash out the rest; the full range for sparse values."""
    values = image[np.isfinite(image)]
    if not len(values):
        return 0, 1
    low, high = np.percentile(values, _COLOR_PERCENTILES)
    if low == high:
        low, high = values.min(), values.max()
    return float(low), float(high if high > low else low + 1)
