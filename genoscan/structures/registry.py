"""The structures by name. Importing this loads no kernel."""

from collections.abc import Sequence
from typing import Any

from genoscan.core.errors import OptionError
from genoscan.core.scorer import ScorerSource
from genoscan.core.validation import to_list
from genoscan.structures.finders import G4, HDNA, ZDNA, G4Hunter
from genoscan.structures.repeat_finders import APhasedRepeat, DirectRepeat, InvertedRepeat, MirrorRepeat, TandemRepeat
from genoscan.structures.rule_scorers import G4HunterSource, ZHuntSource

ALL_STRUCTURES = "all"

_FINDER_CLASSES = ZDNA, HDNA, G4, G4Hunter, InvertedRepeat, MirrorRepeat, DirectRepeat, TandemRepeat, APhasedRepeat
FINDERS: dict[str, type[Any]] = {finder.name: finder for finder in _FINDER_CLASSES}
SCORERS: dict[str, ScorerSource] = {"z-hunt": ZHuntSource(), "g4hunter": G4HunterSource()}


def parse_structure_names(structure: str | Sequence[str] | None) -> list[str]:
    """Return the distinct names in order, with comma-separated lists and `all` expanded."""
    names = [name.strip() for item in to_list(structure) for name in str(item).split(",")]
    for name in names:
        if name != ALL_STRUCTURES and name not in FINDERS:
            raise OptionError(f"`structure` must be one or more of {', '.join(FINDERS)} or all, not {name!r}")
    expanded_names = [member for name in names for member in (FINDERS if name == ALL_STRUCTURES else [name])]
    return list(dict.fromkeys(expanded_names))
