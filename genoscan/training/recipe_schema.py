"""The keys of a recipe, with their types, limits and defaults."""

import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from functools import reduce
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta

from genoscan.core.errors import GenoscanError, OptionError
from genoscan.core.limits import MAX_WINDOW, MinLength, Score, Step, Window
from genoscan.core.schema import convert_entry
from genoscan.core.scorer import ScoredSpan
from genoscan.features.feature_set import MAX_K

MAX_FOLDS = 200

FoldCount = Annotated[int, Meta(ge=2, le=MAX_FOLDS)]
RepeatCount = Annotated[int, Meta(ge=1, le=100)]
Baseline = Literal["gc", "length", "energy", "steps", "kmers81"]


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A TOML table."""


class CurationSettings(Section, frozen=True):
    min_length: Annotated[int, Meta(ge=2, le=MAX_WINDOW)] = 5
    conflicts: Literal["error", "first"] = "error"  # for rows that have one sequence and different labels
    exclude: tuple[str, ...] = ()  # groups
    screen: tuple[str, ...] = ()
    similarity: tuple[Annotated[int, Meta(ge=1, le=MAX_K)], ...] = ()


class SplitSettings(Section, frozen=True):
    folds: FoldCount = 5
    repeats: RepeatCount = 1
    column: str | None = None
    test_fraction: Annotated[float, Meta(ge=0.01, le=0.9)] | None = msgspec.field(default=None, name="test_share")
    held_out: tuple[str, ...] = ()
    inner_folds: FoldCount = 3
    inner_repeats: RepeatCount = 1
    validation: tuple[str, ...] = ()
    groups: str | None = None  # None: the chromosome column, if any; empty: no groups


class SearchSettings(Section, frozen=True):
    sampler: Literal["tpe", "random"] = "tpe"
    trials: Annotated[int, Meta(ge=1, le=10_000)] = 30
    objective: str | None = None  # None: the first of the task's objectives
    early_stopping: Annotated[int, Meta(ge=1, le=10_000)] | None = None


class LinearTermSettings(Section, frozen=True):
    features: Any = None  # None: those of the trees
    alpha: Annotated[float, Meta(gt=0, le=1e12)] = 1.0


class ReportSettings(Section, frozen=True):
    either_class_positive: bool = False


class ModelSettings(Section, frozen=True, omit_defaults=True):
    description: str | None = None
    organism: str | None = None
    citation: str | None = None
    gc_range: bool = True
    sites_only: bool | None = None
    scored_span: ScoredSpan | None = None
    window: Window | None = None
    window_range: tuple[Window, Window] | None = None
    step: Step | None = None
    segment_threshold: Score | None = None
    segment_min_length: MinLength | None = None
    opposite_segment_threshold: Score | None = None
    opposite_segment_min_length: MinLength | None = None
    score_range: tuple[Score, Score] | None = None
    grid: Score | None = None


class RecipeSettings(Section, frozen=True, kw_only=True):
    """The keys whose values need no parsing beyond their type."""

    task: Literal["classification", "regression"] = "classification"
    target: str | None = None  # None: the column `label`, or else `target`
    target_transform: Literal["none", "log2"] = "none"
    classes: tuple[str, str] | None = None  # the names of class 0 and class 1
    seed: Annotated[int, Meta(ge=0, le=2**30)] = 0
    center_length: Window | None = msgspec.field(default=None, name="centre")
    both_strands: bool = False
    balance: Literal["none", "class_weight", "smote_tomek"] = "none"
    threshold: Annotated[float, Meta(gt=0, lt=1)] | Literal["f1"] = 0.5
    baselines: tuple[Baseline, ...] = ()
    linear_term: LinearTermSettings | None = None
    curation: CurationSettings = CurationSettings()
    splits: SplitSettings = SplitSettings()
    search: SearchSettings = SearchSettings()
    report: ReportSettings = ReportSettings()
    model: ModelSettings = ModelSettings()


class RecipeDocument(RecipeSettings, frozen=True, kw_only=True):
    features: Any
    algorithms: dict[str, Any] = {}


class RecipeKeyError(GenoscanError):
    """An invalid key or value. `load_recipe` adds the recipe's name."""


SectionType = TypeVar("SectionType", bound=Section)


def convert_section(entries: Any, section: type[SectionType], prefix: str = "") -> SectionType:
    """Validate the TOML table `entries`, whose keys start with `prefix`. An error names the key and its value."""
    name = prefix.rstrip(".")
    try:
        return convert_entry(name, entries, section)
    except OptionError as error:
        # Add what msgspec does not say: the most similar key, or the valid choices.
        keys = re.findall(r"\.(\w+)", str(error.__cause__).partition(" - at `$")[2])
        value = reduce(lambda table, key: table[key], keys, entries)
        declared = reduce(_get_field_type, keys, msgspec.inspect.type_info(section))
        if isinstance(value, Mapping) and (known := _list_keys(declared)):
            check_keys(value, known, prefix + "".join(f"{key}." for key in keys))
        choices = _list_choices(declared)
        hint = f" (choices: {', '.join(choices)})" if choices else ""
        raise RecipeKeyError(str(error).replace(f"`{name}`", name) + hint) from error


def check_keys(keys: Collection[str], known: Collection[str], prefix: str) -> None:
    for key in keys:
        if key not in known:
            raise create_unknown_key_error(key, known, prefix)


def create_unknown_key_error(key: str, known: Collection[str], prefix: str) -> RecipeKeyError:
    similar = get_close_matches(str(key), known, 1)
    hint = f"did you mean {similar[0]}?" if similar else f"expected one of {', '.join(sorted(known)):.300}"
    return RecipeKeyError(f"{prefix}{key!s:.100} is not a known key; {hint}")


def _list_members(declared: Any) -> tuple[Any, ...]:
    """Return the alternatives of a union, or the item type of a list."""
    return getattr(declared, "types", None) or (getattr(declared, "item_type", declared),)


def _list_fields(declared: Any) -> list[msgspec.inspect.Field]:
    return [field for member in _list_members(declared) for field in getattr(member, "fields", ())]


def _get_field_type(declared: Any, key: str) -> Any:
    return next(field.type for field in _list_fields(declared) if field.encode_name == key)


def _list_keys(declared: Any) -> list[str]:
    return [field.encode_name for field in _list_fields(declared)]


def _list_choices(declared: Any) -> list[str]:
    return [value for member in _list_members(declared) for value in getattr(member, "values", ())]
