"""A scorer of any shape, naive references for what the engine does with one, and strategies for genomes."""

from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from hypothesis import strategies as st

from genoscan.core.alphabet import OUTSIDE, UNKNOWN, T
from genoscan.core.scorer import MISSING_INDEX, IndexedScores, ScorerSpec, Scores

CODES = {"A": 0, "C": 1, "G": 2, "T": 3}
VALUE_TABLE = (np.arange(-100, 101) / 100).astype(np.float32)


@dataclass(frozen=True)
class Toy:
    """Its score, from -1 to 1, depends on every base of the window and its context, and on where the contig ends."""

    window: int = 5
    step: int = 1
    context: int = 0
    direction: str = "higher"
    ragged: bool = False  # windows are longer by the last base's code, as far as the context allows
    indexed: bool = False  # it offers value indexes
    centered: bool = False  # a score describes the window's center

    def scorer(self, window=None, step=None):
        return self

    @property
    def spec(self):
        return ScorerSpec(
            name="toy",
            checksum="0",
            window=self.window,
            step=self.step,
            context=self.context,
            anchor="start" if self.ragged else "centre",
            scored_span="center" if self.centered else "window",
            direction=self.direction,
            score_range=(0, 1),
            grid=2**-4,
        )

    @property
    def center_offset(self):
        return 0 if self.ragged else max(0, self.window - self.step) // 2

    def score(self, codes):
        padded = [OUTSIDE] * self.context + codes.tolist() + [OUTSIDE] * self.context
        starts = range(0, len(codes) - self.window + 1, self.step)
        results = [self.score_window(padded[start : start + self.window + 2 * self.context]) for start in starts]
        values, lengths = np.array(results, np.float32).reshape(-1, 2).T
        return Scores(values.copy(), lengths.astype(np.uint8) if self.ragged else None)

    def compute_value_indexes(self, codes):
        if not self.indexed:
            return None
        values = self.score(codes).values
        indexes = np.where(np.isnan(values), MISSING_INDEX, np.searchsorted(VALUE_TABLE, values))
        return IndexedScores(indexes.astype(np.uint16), VALUE_TABLE)

    def score_window(self, codes):
        """Return the score and length of a window, given with its context."""
        codes = list(codes)
        for outward in range(self.context, 0, -1), range(self.context, len(codes) - 1):
            for offset in outward:  # hide any other contig
                if codes[offset] == OUTSIDE:
                    codes[offset + outward.step] = OUTSIDE
        length = self.window + self.ragged * min(self.context, codes[self.context + self.window - 1])
        if max(codes[self.context : self.context + length]) > T:
            return np.nan, length
        return (hash(tuple(codes)) % 201 - 100) / 100, length


def compute_naive_windows(toy, contigs, regions=None, skip_masked=False):
    """Return (chrom, start, end, score) of each scored span. `regions` are (chrom, start, end), unmerged."""
    rows = []
    for name, sequence in contigs.items():
        letters = sequence if skip_masked else sequence.upper()
        codes = [CODES.get(letter, UNKNOWN) for letter in letters]
        padded = [OUTSIDE] * toy.context + codes + [OUTSIDE] * toy.context
        selected = {base for chrom, start, end in regions or () if chrom == name for base in range(start, end)}
        for start in range(0, len(sequence) - toy.window + 1, toy.step):
            score, length = toy.score_window(padded[start : start + toy.window + 2 * toy.context])
            if toy.centered:
                start, length = start + toy.center_offset, min(toy.window, toy.step)
            if not np.isnan(score) and (regions is None or selected.issuperset(range(start, start + length))):
                rows.append((name, start, start + length, float(np.float32(score))))
    return rows


def compute_naive_bins(toy, windows, contigs, size, stat):
    anchor = (0 if toy.ragged else (toy.window - 1) // 2) - toy.centered * toy.center_offset
    rows = []
    for (name, index), members in groupby(windows, lambda row: (row[0], (row[1] + anchor) // size)):
        scores = [row[3] for row in members]
        value = max(scores) if stat == "max" else sum(scores) / len(scores)
        rows.append((name, index * size, min(len(contigs[name]), (index + 1) * size), float(np.float32(value))))
    return rows


def compute_naive_display_rows(toy, windows):
    """Return the windows as bigWig and bedGraph hold them."""
    shift, span = 0 if toy.centered else toy.center_offset, min(toy.step, toy.window)
    return [(name, start + shift, start + shift + span, score) for name, start, _, score in windows]


def compute_naive_segments(windows, direction, threshold, min_length, max_gap):
    orient = {"higher": lambda score: score, "lower": lambda score: -score, "magnitude": abs}[direction]
    segments = []
    for name, start, end, score in windows:
        if orient(score) < orient(float(np.float32(threshold))):
            continue
        if segments and segments[-1][0] == name and start <= segments[-1][2] + max_gap:
            _, start, previous_end, previous_score = segments.pop()
            end, score = max(end, previous_end), max(score, previous_score, key=lambda score: (orient(score), score))
        segments.append((name, start, end, score))
    return [segment for segment in segments if segment[2] - segment[1] >= min_length]


def get_rows(table, columns=("chrom", "start", "end", "score")):
    return list(zip(*(table[column].to_pylist() for column in columns), strict=True))


toys = st.builds(
    Toy,
    window=st.integers(1, 9),
    step=st.sampled_from([1, 1, 2, 3, 12]),
    context=st.integers(0, 4),
    direction=st.sampled_from(["higher", "lower", "magnitude"]),
    ragged=st.booleans(),
)
toys_of_any_span = toys | st.builds(replace, toys, ragged=st.just(False), indexed=st.booleans(), centered=st.booleans())
_fragments = st.one_of(
    st.text("ACGT", min_size=1, max_size=40), st.text("ACGT", min_size=20, max_size=40), st.text("acgtNnR", max_size=6)
)
_sequences = st.lists(_fragments, min_size=1, max_size=5).map(lambda fragments: "".join(fragments) + "A")
genomes = st.lists(_sequences, min_size=1, max_size=4).map(
    lambda sequences: {"z": "ACGT" * 8} | {f"c{9 - index}": sequence for index, sequence in enumerate(sequences)}
)
chunk_sizes = st.sampled_from([2, 7, 16, 33, 100, 400, 10_000])


@st.composite
def draw_regions(draw, contigs):
    """None stands for the whole genome."""
    regions = []
    for name in draw(st.lists(st.sampled_from(list(contigs)), max_size=5)):
        start = draw(st.integers(0, len(contigs[name]) - 1))
        regions.append((name, start, draw(st.integers(start + 1, len(contigs[name])))))
    return regions or None


def format_regions(regions):
    return [f"{name}:{start + 1}-{end}" for name, start, end in regions or ()]
