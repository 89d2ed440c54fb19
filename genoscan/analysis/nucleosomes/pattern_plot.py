"""The mean coverage along the regions of each pattern, after Figure 1 of Tevanyan and Poptsova 2019."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from genoscan.analysis.nucleosomes.patterns import ONE_SIDED, PATTERNS, REGION_LENGTH
from genoscan.analysis.plotting import BLUE, GRAY, REFERENCE_LINE, create_figure
from genoscan.core.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_patterns(sums: Floats, counts: Mapping[str, int]) -> "Figure":
    """`sums` is (patterns, REGION_LENGTH), in units of the genome's mean."""
    figure, panels = create_figure((11, 3.2), 1, len(PATTERNS), sharex=True, sharey=True)
    distance = np.arange(REGION_LENGTH) - REGION_LENGTH // 2
    for pattern, (name, panel) in enumerate(zip(PATTERNS, panels, strict=True)):
        label = int(pattern >= ONE_SIDED)
        color = BLUE if label else GRAY
        panel.axhline(1, **REFERENCE_LINE)
        if counts[name]:
            mean_profile = sums[pattern] / counts[name]
            panel.plot(distance, mean_profile, color=color)
            panel.fill_between(distance, mean_profile, color=color, alpha=0.2, linewidth=0)
        panel.set_title(f"{name} (label {label})\nn = {counts[name]:,}", fontsize=10)
        note = "\n(higher flank on the right)" if pattern == ONE_SIDED else ""
        panel.set_xlabel(f"Distance from the center (bp){note}")
    panels[0].set(ylabel="Coverage / genome's mean", xlim=(-REGION_LENGTH // 2, REGION_LENGTH // 2))
    panels[0].set_ylim(bottom=0)
    return figure
