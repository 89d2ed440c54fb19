"""The exceptions that users see. Each message names the file or parameter, the cause and the remedy."""

import re

# Messages quote a parameter as `name`, so that the command line can render it as a flag.
QUOTED_PARAMETER = re.compile(r"`([a-z][a-z_]*)`")


class GenoscanError(Exception):
    """A missing or malformed file, an unknown contig or a failed write (exit status 1)."""


class OptionError(GenoscanError, ValueError):
    """An argument of the wrong type, out of range, or in conflict with another (exit status 2)."""

    @property
    def parameter(self) -> str | None:
        """The name of the first parameter in the message."""
        match = QUOTED_PARAMETER.search(str(self))
        return match[1] if match else None
