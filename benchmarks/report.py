"""Rewrites the tables and the chart of docs/benchmarks.md, and the figures of README.md, from saved rows."""

import re
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from benchmarks.harness import Row, format_number

ROOT = Path(__file__).parent.parent


class Headline(NamedTuple):
    """`job` and `peer` select rows by the start of their text. Of several rows, the lowest ratio is quoted."""

    title: str
    job: str
    peer: str
    peer_description: str


_HEADLINES = [
    Headline("FASTA to per-base bigWig", "`scan` to per-base bigWig, 2", "figwig", "only writing the same values"),
    Headline("FASTA to per-base Parquet", "`scan` to per-base Parquet, 2", "pyarrow", "only writing the ready table"),
    Headline("FASTA to bigWig, through 200 trees", "`scan` with 200 trees", "lleaves", "only predicting"),
    Headline("profile of 100,000 regions, from FASTA", "`profile", "deepTools", "on a ready bigWig"),
    Headline("effects of 5 million variants", "`variants", "bcftools norm", "only checking the file"),
    Headline("G-quadruplex motifs", "`g4` sites", "seqkit locate", "with a regular expression"),
    Headline("H-DNA sites", "`h-dna` sites", "hseeker", "in memory"),
    Headline("Z-DNA sites", "`z-dna` sites", "zhuntrs", "in memory"),
]


def write_report(rows: list[Row]) -> None:
    lines = []
    for topic, topic_rows in groupby(rows, lambda row: row.topic):
        header = ["job", "input", "genoscan", "compared with", "ratio"]
        lines += [f"### {topic}", "", *_format_table(header, map(Row.format_cells, topic_rows)), ""]
    _replace_results(ROOT / "docs" / "benchmarks.md", lines)

    ratios = {headline: _find_lowest_ratio(rows, headline) for headline in _HEADLINES}
    _replace_results(ROOT / "README.md", _format_headlines(rows, ratios))
    _plot_ratios(ratios).savefig(ROOT / "docs" / "images" / "speed.png", dpi=110)


def _format_table(header: list[str], rows: Iterable[list[str]]) -> list[str]:
    return [f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows)]


def _replace_results(page: Path, lines: list[str]) -> None:
    between_markers = r"(?s)(?<=<!-- results -->\n).*(?=<!-- end of results -->)"
    page.write_text(re.sub(between_markers, lambda _: "\n".join(lines), page.read_text()))


def _find_lowest_ratio(rows: list[Row], headline: Headline) -> float:
    job_rows = [row for row in rows if row.job.startswith(headline.job) and row.peer]
    return min(row.ratio for row in job_rows if row.peer.lstrip("`").startswith(headline.peer))


def _format_headlines(rows: list[Row], ratios: dict[Headline, float]) -> list[str]:
    values = {row.job: format_number(row.value) for row in rows if row.input == "mm9-sized"}
    seconds, memory = (values[f"{kind} of `scan` to per-base bigWig, 2 threads"] for kind in ("time", "peak memory"))
    sentence = (
        f"On 2 cores, genoscan turns an mm9-sized genome into a per-base A-form bigWig in {seconds} s, with {memory} "
        f"MB of memory.\nIt finds all nine classes of structure in {values['`find --structure all`, to BED']} s."
    )
    cells = (
        [headline.title, f"{headline.peer}, {headline.peer_description}", f"{format_number(ratio)}x"]
        for headline, ratio in ratios.items()
    )
    return [
        sentence,
        "",
        *_format_table(["job", "peer, in the same run", "genoscan's rate over the peer's"], cells),
        "",
    ]


def _plot_ratios(ratios: dict[Headline, float]) -> Figure:
    points = sorted((ratio, f"{headline.title} / {headline.peer}") for headline, ratio in ratios.items())
    figure = Figure((8, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.plot(*zip(*points, strict=True), "o", color="#0072b2")
    for ratio, title in points:
        axes.annotate(f"{format_number(ratio)}x", (ratio, title), (8, 0), textcoords="offset points", va="center")
    axes.axvline(1, color="gray", linewidth=0.8)
    axes.set(xscale="log", xlabel="genoscan's rate over the peer's", xlim=(0.5, 8 * points[-1][0]))
    axes.grid(axis="y", color="0.92")
    axes.spines[["top", "right"]].set_visible(False)
    return figure
