"""The base class of the structures' finders.

A finder's dataclass fields are its parameters. Each is annotated with its limits and description, from which both the
validation and the command line are generated.
"""

from dataclasses import dataclass, fields
from typing import ClassVar

from genoscan.core.errors import OptionError
from genoscan.core.finder import ColumnTypes
from genoscan.core.validation import convert_argument


@dataclass(frozen=True)
class StructureFinder:
    name: ClassVar[str]
    columns: ClassVar[ColumnTypes] = {}
    ordered_parameters: ClassVar[tuple[tuple[str, str], ...]] = ()  # in each pair, the first may not exceed the second
    alignment: ClassVar[int] = 1

    def __post_init__(self) -> None:
        for parameter in fields(self):
            try:
                value = convert_argument(parameter.name, getattr(self, parameter.name), parameter.type)
            except OptionError as error:
                raise OptionError(f"{self.name}: {error}") from error
            # A NumPy scalar could overflow, and would compile the kernels again.
            object.__setattr__(self, parameter.name, value)
        for lower_name, upper_name in self.ordered_parameters:
            lower, upper = getattr(self, lower_name), getattr(self, upper_name)
            if lower > upper:
                raise OptionError(f"{self.name}: `{lower_name}` ({lower}) must not exceed `{upper_name}` ({upper})")
