"""Validation of the public functions' arguments against their annotations."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import wraps
from types import NoneType, UnionType
from typing import Annotated, Any, ForwardRef, Literal, ParamSpec, TypeVar, Union, Unpack, get_args, get_origin

import msgspec
import numpy as np

from genoscan.core.errors import OptionError
from genoscan.core.limits import Score

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_SCALAR_DESCRIPTIONS = {int: "an integer", float: "a number", bool: "True or False", str: "a string", NoneType: "None"}


def to_list(one_or_more: object) -> list[Any]:
    if one_or_more is None:
        return []
    if isinstance(one_or_more, Sequence) and not isinstance(one_or_more, str):
        return list(one_or_more)
    return [one_or_more]


def validate_arguments(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Convert each argument to its annotated type, and raise OptionError for a wrong type, range or keyword.

    `**options: Unpack[SomeTypedDict]` declares further keywords. An annotation written as a string is not checked.
    """
    signature = inspect.signature(function)
    annotations, accepts_any_keyword = {}, False
    for name, parameter in signature.parameters.items():
        if parameter.kind != parameter.VAR_KEYWORD:
            annotations[name] = Any if parameter.annotation is parameter.empty else parameter.annotation
        elif get_origin(parameter.annotation) is Unpack:
            annotations |= get_args(parameter.annotation)[0].__annotations__
        else:
            accepts_any_keyword = True

    @wraps(function)
    def call_validated(*args: Any, **kwargs: Any) -> Result:
        if not accepts_any_keyword:
            check_keywords(kwargs, annotations)
        for name in list(signature.parameters)[len(args) :]:
            parameter = signature.parameters[name]
            if parameter.default is parameter.empty and parameter.kind != parameter.VAR_KEYWORD and name not in kwargs:
                raise OptionError(f"`{name}` is required")
        signature.bind(*args, **kwargs)
        positional = [convert_argument(name, value, annotations[name]) for name, value in zip(annotations, args)]  # noqa: B905
        keywords = {name: convert_argument(name, value, annotations.get(name, Any)) for name, value in kwargs.items()}
        return function(*positional, **keywords)

    return call_validated


def check_keywords(keywords: Iterable[str], known: Iterable[str]) -> None:
    known = list(known)
    for keyword in keywords:
        if keyword not in known:
            similar = get_close_matches(keyword, known, 1)
            hint = f"did you mean `{similar[0]}`?" if similar else f"expected one of {', '.join(known)}"
            raise OptionError(f"`{keyword}` is not a parameter; {hint}")


def convert_argument(parameter: str, value: Any, annotation: Any) -> Any:
    """Return `value` as the annotated type: NumPy scalars become Python's, and 1e3 becomes 1000."""
    try:
        return _convert_value(value, annotation)
    except (TypeError, msgspec.ValidationError) as error:
        raise OptionError(f"`{parameter}` must be {_describe_type(annotation)}, not {value!r:.60}") from error


def _convert_value(value: Any, annotation: Any) -> Any:
    origin, members = get_origin(annotation), get_args(annotation)
    if annotation is Any or isinstance(annotation, str | ForwardRef):
        return value
    if origin in (Union, UnionType):
        for member in members:
            with suppress(TypeError, msgspec.ValidationError):
                return _convert_value(value, member)
    elif origin in (Annotated, Literal) or annotation in _SCALAR_DESCRIPTIONS:
        value = value.item() if isinstance(value, np.generic) else value
        is_integer_type = (members[0] if origin is Annotated else annotation) is int
        if is_integer_type and isinstance(value, float) and value.is_integer():
            value = int(value)
        return msgspec.convert(value, annotation)
    elif origin is Mapping and isinstance(value, Mapping):
        return {_convert_value(key, members[0]): _convert_value(item, members[1]) for key, item in value.items()}
    elif origin is Sequence:
        if isinstance(value, Sequence | np.ndarray) and not isinstance(value, str | bytes):
            return [_convert_value(item, members[0]) for item in value]
    elif isinstance(value, origin or annotation):
        return value
    raise TypeError


def _describe_type(annotation: Any) -> str:
    origin, members = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        if os.PathLike[str] in members:
            members = tuple(member for member in members if member is not str)
        return " or ".join(dict.fromkeys(_describe_type(member) for member in members if member is not NoneType))
    if annotation == Score:
        return "a finite number"
    if origin is Annotated:
        bounds, description = members[1], _describe_type(members[0])
        is_bounded = bounds.ge is not None and bounds.le is not None
        return f"{description} between {bounds.ge:,} and {bounds.le:,}" if is_bounded else f"{description} ({bounds})"
    if origin is Literal:
        return " or ".join(map(repr, members))
    if origin in (Sequence, Mapping):
        return "a list of these" if origin is Sequence else "a dictionary"
    if origin is os.PathLike:
        return "a path"
    return _SCALAR_DESCRIPTIONS.get(annotation) or f"a {getattr(origin or annotation, '__name__', annotation)}"
