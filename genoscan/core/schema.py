"""Conversion of parsed documents to declared types, with messages that name the key and the value."""

import re
from typing import Any

import msgspec

from genoscan.core.errors import OptionError

_PATH_COMPONENT = re.compile(r"\.(\w+)|\[(\d+)\]")


def convert_entry(key: str, value: Any, annotation: Any) -> Any:
    """Return the `value` of `key` as the annotated type, or raise OptionError. An empty `key` is the whole document."""
    try:
        return msgspec.convert(value, annotation)
    except msgspec.ValidationError as error:
        reason, _, path = str(error).replace("`", "'").partition(" - at '$")
        path = path.removesuffix("'")
        for field, index in _PATH_COMPONENT.findall(path.partition("[...]")[0]):
            value = value[field or int(index)]
        reason = f"{reason[0].lower()}{reason[1:]:.200}"
        location = f"`{key}`{path}" if key else path.removeprefix(".")
        raise OptionError(f"invalid {location} = {value!r:.80}: {reason}" if location else reason) from error
