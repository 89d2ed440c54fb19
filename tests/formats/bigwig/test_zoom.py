import numpy as np
import pytest

from genoscan.formats.bigwig import zoom
from genoscan.tracks.track import Track


@pytest.mark.parametrize("repeat_count", [1, 2, 3])
@pytest.mark.parametrize(("first_multiple", "multiple_count"), [(0, 1), (-700, 1025), (5, 4096), (-5000, 4097)])
def test_summarize_track_equals_numpy_on_evenly_spaced_tables(first_multiple, multiple_count, repeat_count):
    table = np.repeat((first_multiple + np.arange(multiple_count)) / 1024, repeat_count).astype(np.float32)
    indexes = np.random.default_rng(0).integers(len(table), size=(4, 256), dtype=np.uint16)
    indexes[0] = len(table) - 1  # the largest sums
    contig, start, first, size, width = np.array([[0], [0], [0], [indexes.size], [1]])
    track = Track(None, indexes.ravel(), contig, start, first, size, width, step=1, shift=0, value_table=table)
    values = table[indexes].astype(np.float64)
    expected = np.column_stack([values.min(axis=1), values.max(axis=1), values.sum(axis=1), (values**2).sum(axis=1)])
    np.testing.assert_array_equal(zoom.summarize_track(track, 256, grid=1 / 1024)[:, zoom.MINIMUM :], expected)
