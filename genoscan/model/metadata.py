"""Everything that a model states besides its predictor, with the type and limits of each setting."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct

from genoscan.core.errors import OptionError
from genoscan.core.limits import MinLength, Score, Step, Window
from genoscan.core.schema import convert_entry
from genoscan.core.scorer import ScoredSpan
from genoscan.core.validation import check_keywords

MAX_NAME_LENGTH = 200
_MAX_NESTING_DEPTH = 16

Name = Annotated[str, Meta(max_length=MAX_NAME_LENGTH)]
Grid = Annotated[float, Meta(ge=2**-40, le=2**40)]


class _TrainingRecord(Struct):
    """The keys of `training` that genoscan reads. Others are allowed."""

    organism: str | None = None
    citation: str | None = None
    checksum: str | None = None
    gc_range: tuple[Score, Score] | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class ModelMetadata:
    """msgspec validates each field against its annotation."""

    name: Name = "model"
    description: str = ""
    window: Window
    window_range: tuple[Window, Window]  # the shortest and longest window that the model is valid for
    step: Step = 1
    scored_span: ScoredSpan = "window"
    threshold: Score | None = None  # between the classes
    classes: tuple[Name, Name] = ("0", "1")  # of the scores that fail and that pass the threshold
    segment_threshold: Score | None = None
    segment_min_length: MinLength = 0
    opposite_segment_threshold: Score | None = None  # for segments in the direction opposite to `direction`
    opposite_segment_min_length: MinLength = 0
    direction: Literal["higher", "lower"] = "higher"
    score_range: tuple[Score, Score]  # the worst and best score, which BED shows as 0 and 1000
    grid: Grid | None = None  # the power of two that bigWig and bedGraph values are rounded to
    both_strands: bool = False  # the margin is the mean of the two strands' margins
    sites_only: bool = False
    training: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, Any] = field(default_factory=dict)  # on held-out data

    def __post_init__(self) -> None:
        for setting in fields(ModelMetadata):
            value = _to_json_value(getattr(self, setting.name), setting.name)
            object.__setattr__(self, setting.name, convert_entry(setting.name, value, setting.type))
        convert_entry("training", self.training, _TrainingRecord)
        for key, name in ("name", self.name), *(("classes", name) for name in self.classes):
            if not (name.strip() and name.isprintable()):
                raise OptionError(f"invalid `{key}` = {name!r}: expected one line of text")
        if not self.window_range[0] <= self.window <= self.window_range[1]:
            raise OptionError(f"`window` = {self.window} must lie in `window_range` = {list(self.window_range)}")
        if self.score_range[0] == self.score_range[1]:
            raise OptionError(f"invalid `score_range` = {list(self.score_range)}: expected two different numbers")
        if self.grid and math.frexp(self.grid)[0] != 0.5:
            raise OptionError(f"invalid `grid` = {self.grid}: expected a power of two")

    def get_settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in SETTING_NAMES}


SETTING_NAMES = tuple(setting.name for setting in fields(ModelMetadata))


def convert_metadata(settings: Mapping[str, Any]) -> ModelMetadata:
    """Validate `settings`, which must include window, window_range and score_range."""
    check_keywords(settings, SETTING_NAMES)
    return ModelMetadata(**settings)


def _to_json_value(value: Any, key: str, depth: int = 0) -> Any:
    """Return `value` as it reads back from JSON, which has no NaN: a metric that is NaN becomes null."""
    if depth > _MAX_NESTING_DEPTH:
        raise OptionError(f"`{key}` is nested more than {_MAX_NESTING_DEPTH} levels deep")
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, dict):
        return {_to_json_value(str(name), key): _to_json_value(item, key, depth + 1) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json_value(item, key, depth + 1) for item in value]
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    return None if depth and isinstance(value, float) and not math.isfinite(value) else value
