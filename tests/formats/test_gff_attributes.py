import re

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from genoscan.formats.gff_attributes import locate_attributes

KEYS = ["gene ", "gene=", "gene_id ", "ID="]
ATTRIBUTE = re.compile(r'([^\t ;=]+)([ =]*)(?:"([^"]*)"[^;\t]*|"?([^;\t]*))')
TOKENS = ["gene", "gene_id", "gone", "ID", " ", "=", ";", "\t", '"', ".", "é", "x" * 40]


def find_value_naively(text, key):
    for name, separator, quoted, unquoted in ATTRIBUTE.findall(text):
        if name + ("=" if "=" in separator else " ") == key:
            value = (quoted or unquoted).rstrip(" ")
            return None if value in ("", ".") else value
    return None


@settings(max_examples=300, deadline=None)
@given(st.lists(st.lists(st.sampled_from(TOKENS), max_size=20).map("".join), min_size=1))
def test_locate_attributes_matches_regular_expression(texts):
    attributes = locate_attributes(pa.array(["sliced off", *texts])[1:], KEYS)
    for key in KEYS:
        assert attributes.get_values(key).to_pylist() == [find_value_naively(text, key) for text in texts]


def test_get_values_prefers_earlier_key_unless_empty():
    attributes = locate_attributes(pa.array(["gene=a;ID=b", "gene=c;ID=", "Name=d"]), KEYS)
    assert attributes.get_values("ID=", "gene=").to_pylist() == ["b", "c", None]
    assert attributes.has_key("ID=").tolist() == [True, True, False]
