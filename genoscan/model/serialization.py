"""The model file: one JSON document, which holds only data."""

import json
from typing import Any

from genoscan.core.errors import GenoscanError
from genoscan.model.flank_contrast import FlankContrast
from genoscan.model.forest.forest_predictor import ForestPredictor
from genoscan.model.kmer_table import KmerTable
from genoscan.model.metadata import SETTING_NAMES, ModelMetadata
from genoscan.model.predictor import Predictor

FORMAT_KEY = "genoscan_model"
FORMAT_VERSION = 2
MAX_FILE_BYTES = 400_000_000

PREDICTOR_TYPES: tuple[type[Predictor], ...] = (ForestPredictor, KmerTable, FlankContrast)


class UnsupportedFormatError(GenoscanError):
    """The file may be valid for a later version, so the remedy differs from that for a damaged file."""


def encode_document(metadata: ModelMetadata, predictor: Predictor) -> bytes:
    """Return the file's text, with a line for each entry and each tree."""
    entries: dict[str, Any] = {FORMAT_KEY: FORMAT_VERSION, "kind": predictor.kind}
    entries |= metadata.get_settings() | predictor.to_dict()
    lines = []
    for key, value in entries.items():
        if key == "trees":
            trees = ",\n".join(json.dumps(tree, separators=(",", ":")) for tree in value)
            lines.append(f'"{key}": [\n{trees}\n]')
        else:
            lines.append(f'"{key}": {json.dumps(value, default=str)}')
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode()


def decode_document(text: bytes) -> tuple[dict[str, Any], Predictor]:
    """Return the settings, which `ModelMetadata` validates, and the predictor."""
    entries = _parse_json(text)
    version = entries.pop(FORMAT_KEY, None) if isinstance(entries, dict) else None
    if type(version) is not int or version < 1:
        raise GenoscanError(f'it has no "{FORMAT_KEY}" version (convert a booster with Model.from_estimator)')
    if version > FORMAT_VERSION:
        raise UnsupportedFormatError(f"has model format {version}, but this genoscan reads up to {FORMAT_VERSION}")
    if version == 1:
        entries = _upgrade_format_1(entries)
    for key in "kind", *SETTING_NAMES:
        if key not in entries:
            raise GenoscanError(f"the key {key!r} is missing")
    kind = entries.pop("kind")
    settings = {name: entries.pop(name) for name in SETTING_NAMES}
    for predictor_type in PREDICTOR_TYPES:
        if predictor_type.kind == kind:
            return settings, predictor_type.from_dict(entries)
    kinds = ", ".join(predictor_type.kind for predictor_type in PREDICTOR_TYPES)
    raise GenoscanError(f"invalid kind = {kind!r:.60}: expected one of {kinds}")


def _parse_json(text: bytes) -> Any:
    if len(text) > MAX_FILE_BYTES:
        raise GenoscanError(f"it is over the limit of {MAX_FILE_BYTES // 10**6} MB")
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise GenoscanError(f"invalid JSON ({error!s:.100})") from error


def _upgrade_format_1(entries: dict[str, Any]) -> dict[str, Any]:
    added_entries = {
        "kind": KmerTable.kind if "kmer_values" in entries else ForestPredictor.kind,
        "scored_span": "window",
        "opposite_segment_threshold": None,
        "opposite_segment_min_length": 0,
    }
    if unknown_keys := sorted(added_entries.keys() & entries.keys()):
        raise GenoscanError(f"the key {unknown_keys[0]!r} requires format 2")
    return entries | added_entries
