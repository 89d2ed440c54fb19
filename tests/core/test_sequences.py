import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from genoscan import OptionError
from genoscan.core.alphabet import decode_sequence
from genoscan.core.sequences import pack_sequences
from tests.helpers import reverse_complement

STRINGS = ["ACGT", None, "GGN", ""]


def unpack_sequences(packed):
    return [decode_sequence(packed.slice_rows(row, row + 1).codes) for row in range(packed.row_count)]


@pytest.mark.parametrize(
    "sequences",
    [
        STRINGS,
        dict(zip("abcd", STRINGS, strict=True)),
        np.array(STRINGS, object),
        pa.array(STRINGS),
        pd.Series(STRINGS, index=[7, 5, 3, 1]),
        pd.Series(STRINGS, dtype=object),
        pd.Series(STRINGS, dtype="category"),
        pl.Series(STRINGS),
        pl.Series(STRINGS, dtype=pl.Categorical),
    ],
)
def test_pack_sequences_reads_lists_and_columns(sequences):
    assert unpack_sequences(pack_sequences(sequences)) == ["ACGT", "", "GGN", ""]


@pytest.mark.parametrize(
    "sequences", [5, None, b"ACGT", [["A"]], pl.Series([1]), pd.Series(["A", 1]), pd.DataFrame({"sequence": ["A"]})]
)
def test_pack_sequences_rejects_other_types(sequences):
    with pytest.raises(OptionError, match="`sequences` must be"):
        pack_sequences(sequences)


@given(st.lists(st.text("ACGT", max_size=6), max_size=5), st.integers(1, 9))
def test_packed_sequences_methods_equal_list_operations(strings, base_count):
    packed = pack_sequences(strings)
    assert unpack_sequences(packed.reverse_complement()) == list(map(reverse_complement, strings))
    assert unpack_sequences(packed.take(np.arange(len(strings))[::-2])) == strings[::-2]
    assert [string for batch in packed.iter_batches(base_count) for string in unpack_sequences(batch)] == strings
