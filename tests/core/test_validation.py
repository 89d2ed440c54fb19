from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, TypedDict, Unpack

import numpy as np
import pytest

from genoscan import OptionError
from genoscan.core.limits import Score, Step, ThreadCount
from genoscan.core.paths import PathLike
from genoscan.core.validation import validate_arguments


class Options(TypedDict, total=False):
    threads: ThreadCount | None


@validate_arguments
def collect_arguments(
    paths: PathLike | Sequence[PathLike],
    *,
    step: Step = 1,
    stat: Literal["mean", "max"] = "mean",
    exact: bool = False,
    threshold: Score | Mapping[str, Score] | None = None,
    **options: Unpack[Options],
):
    return {"paths": paths, "step": step, "stat": stat, "exact": exact, "threshold": threshold} | options


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("step", 1e3, 1000),
        ("step", np.int32(7), 7),
        ("exact", np.True_, True),
        ("threshold", 2, 2.0),
        ("threshold", {"g4": np.float32(1.5)}, {"g4": 1.5}),
        ("threads", None, None),
        ("paths", ("a", Path("b")), ["a", Path("b")]),
    ],
)
def test_arguments_are_converted(name, value, expected):
    actual = collect_arguments(**{"paths": "a"} | {name: value})[name]
    assert (actual, type(actual)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("step", 2.5, "an integer between 1 and 1,000,000, not 2.5"),
        ("step", "2", "not '2'"),
        ("step", True, "not True"),
        ("threads", 0, "between 1 and 1,024, not 0"),
        ("stat", "median", "'mean' or 'max'"),
        ("exact", "no", "True or False"),
        ("threshold", float("nan"), "a finite number"),
        ("paths", ["a", 3], "a path"),
        ("thread", 2, "did you mean `threads`"),
    ],
)
def test_invalid_arguments_name_the_parameter(name, value, message):
    with pytest.raises(OptionError, match=message) as raised:
        collect_arguments(**{"paths": "a"} | {name: value})
    assert raised.value.parameter == name


def test_missing_argument_is_named():
    with pytest.raises(OptionError, match="`paths` is required"):
        collect_arguments()
