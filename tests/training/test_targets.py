import numpy as np
import pyarrow as pa
import pytest

import genoscan
from genoscan import GenoscanError
from genoscan.training.targets import parse_labels
from tests.training.factories import QUICK, generate_table, set_column


def parse_column(labels, classes):
    return parse_labels(pa.table({"label": labels}), "label", classes, "t.tsv")


@pytest.mark.parametrize(
    ("labels", "classes", "expected_names"),
    [
        (["A", "B"], ("A", "B"), ["A", "B"]),
        (["A", "B"], ("B", "A"), ["A", "B"]),
        (["a", "B"], None, ["A", "B"]),
        (["A", "B"], ("B-DNA", "A-DNA"), ["A-DNA", "B-DNA"]),
        (["A", "B"], ("A-DNA", "B-DNA"), ["A-DNA", "B-DNA"]),
        (["A", "B"], ("A", "other"), ["A", "other"]),
        (["A", "B"], ("non-A", "form A"), ["form A", "non-A"]),
        (["A", "B"], ("no", "yes"), ["yes", "no"]),
        (["nuc", "Linker"], ("linker", "nuc"), ["nuc", "linker"]),
        (["nuc", "linker"], ("nuc", "linker"), ["nuc", "linker"]),
        ([1, 0], ("B", "A"), ["A", "B"]),
        ([1, 0], ("1", "0"), ["1", "0"]),
        ([1, 2], ("1", "2"), ["1", "2"]),
        ([1.0, -1.0], ("-1", "1"), ["1", "-1"]),
        ([True, False], ("true", "false"), ["true", "false"]),
        ([True, False], None, ["1", "0"]),
    ],
)
def test_labels_map_to_the_class_that_names_them(labels, classes, expected_names):
    target, names = parse_column(labels, classes)
    assert [names[int(index)] for index in target] == expected_names
    assert classes in (None, names)


@pytest.mark.parametrize(
    ("labels", "classes", "message"),
    [
        (["linker", "nuc"], None, r'either could be the positive class.*classes = \["linker", "nuc"\]'),
        ([1, 2], None, "either could be the positive class"),
        (["linker", "nuc", "other"], ("linker", "nuc"), "row 3 below the header: label is 'other'; expected 'linker'"),
        (["1", "2", "0"], ("1", "2"), "row 3 below the header: label is '0'"),
        (["linker", "nuc", "1"], ("linker", "nuc"), "row 3 below the header: label is '1'"),
    ],
)
def test_labels_that_are_ambiguous_are_rejected(labels, classes, message):
    with pytest.raises(GenoscanError, match=message):
        parse_column(labels, classes)


@pytest.mark.parametrize("classes", [["A", "B"], ["B", "A"], None])
def test_predicted_class_agrees_with_the_labels(classes):
    table = generate_table()
    table = set_column(table, "label", np.where(table["label"], "B", "A"))
    model = genoscan.train(table, recipe=QUICK | ({"classes": classes} if classes else {}))
    assert genoscan.predict(["GGGGCCCC" * 5, "AAAATTTT" * 5], model=model)["class"].to_pylist() == ["A", "B"]
