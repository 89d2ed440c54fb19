"""A model: a predictor, with the settings that say how to use it."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from genoscan.core.arrays import Floats
from genoscan.core.errors import GenoscanError, OptionError
from genoscan.core.limits import MAX_WINDOW, Step, Window
from genoscan.core.output_files import OutputFiles
from genoscan.core.paths import (
    PathLike,
    TableSource,
    describe_source,
    is_path,
    open_input,
    wrap_write_errors,
)
from genoscan.core.schema import convert_entry
from genoscan.core.scorer import Scorer, ScorerSpec
from genoscan.core.sequences import PackedSequences, Sequences, pack_sequences
from genoscan.core.validation import check_keywords, validate_arguments
from genoscan.features.feature_set import FeatureDescription, FeatureSet
from genoscan.model.flank_contrast import FlankContrast, FlankRule
from genoscan.model.forest.forest_predictor import ForestPredictor
from genoscan.model.forest.linear_term import LinearTerm
from genoscan.model.kmer_table import KmerTable
from genoscan.model.metadata import MAX_NAME_LENGTH, SETTING_NAMES, ModelMetadata
from genoscan.model.predictor import Predictor
from genoscan.model.serialization import MAX_FILE_BYTES, UnsupportedFormatError, decode_document, encode_document

PROBABILITY_GRID = 2**-10
_MIN_WINDOW_FOR_GC_RANGE = 50  # in a shorter window, no G+C fraction is unusual


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Model(ModelMetadata):
    """Scores DNA. Get one from `load_model` or from a `from_` method. Its settings are attributes."""

    predictor: Predictor

    def __post_init__(self) -> None:
        super().__post_init__()
        self.predictor.check_settings(self.window_range, self.both_strands)

    def __repr__(self) -> str:
        return f"<Model {self.name}: window {self.window}, step {self.step}>"

    @classmethod
    @validate_arguments
    def from_estimator(
        cls,
        estimator: Any,
        features: FeatureDescription = "steps",
        window: Window = 10,
        *,
        linear_term: LinearTerm | None = None,
        **settings: Any,
    ) -> Self:
        """Convert a fitted estimator. One whose predictions cannot be reproduced is refused.

        Parameters
        ----------
        estimator : a LightGBM, XGBoost or scikit-learn forest
        features : str or list of dict
            The estimator's columns.
        window : int
        linear_term : LinearTerm, optional
            A linear function of `features`, added to the margin. With it, `estimator` may have only the first columns.
        **settings
            Keys of the model file. By default the model is valid only for `window`, with step 1, and a classifier
            has threshold 0.5 and grid 2^-10.
        """
        from genoscan.model.forest.convert import convert_estimator

        forest, is_classifier, extremes = convert_estimator(estimator, FeatureSet.parse(features), window, linear_term)
        defaults: dict[str, Any] = {"window": window, "window_range": (window, window)}
        if is_classifier:
            defaults |= {"threshold": 0.5, "grid": PROBABILITY_GRID}
        return cls._from_predictor(ForestPredictor(forest), extremes, defaults, settings)

    @classmethod
    @validate_arguments
    def from_table(cls, path: TableSource, window: Window | None = None, **settings: Any) -> Self:
        """Read a value for each k-mer. If none is listed beside its reverse complement, each serves both strands.

        Parameters
        ----------
        path : path or data frame
            A table with the columns `kmer` and `value`.
        window : int, optional
            By default, one k-mer.
        **settings
            Keys of the model file.
        """
        from genoscan.formats.table_reader import get_string_column, parse_float_column, read_table

        source = describe_source(path, "k-mer")
        rows = read_table(path, ["kmer", "value"], "k-mer")
        kmers = get_string_column(rows, "kmer", source).to_pylist()
        values = [
            None if np.isnan(value) else value for value in parse_float_column(rows, "value", source, True).tolist()
        ]
        try:
            table = KmerTable.from_entries(zip(kmers, values, strict=True), infer_strands=True)
        except GenoscanError as error:
            raise GenoscanError(f"{source}: {error}; give one row for each k-mer, all of one length") from error
        stem = Path(path).name.partition(".")[0] if is_path(path) else ""
        name = "".join(filter(str.isprintable, stem)).strip()[:MAX_NAME_LENGTH] or "table"
        defaults = {"name": name, "window": window or table.k, "window_range": (table.k, MAX_WINDOW)}
        return cls._from_predictor(table, (np.nanmin(table.values), np.nanmax(table.values)), defaults, settings)

    @classmethod
    @validate_arguments
    def from_occupancy(cls, occupancy: "Model", sequences: "Sequences", flank: Window = 250, **settings: Any) -> Self:
        """Make a model of the higher flank's peak in `occupancy` minus the center, as a quantile from 0 to 1.

        Parameters
        ----------
        occupancy : Model
            A forest. It is sampled every `occupancy.step` bases.
        sequences : str, list of str, or a pandas, polars or Arrow column
            The sequences whose windows define the quantiles.
        flank : int
            The distance on each side within which the peak lies; a multiple of `occupancy.step`.
        **settings
            Keys of the model file.
        """
        if not isinstance(occupancy, Model) or not isinstance(occupancy.predictor, ForestPredictor):
            raise OptionError(f"`occupancy` must be a Model of kind forest, not {occupancy!r:.60}")
        entries = {"occupancy_window": occupancy.window, "flank": flank, "spacing": occupancy.step}
        rule = convert_entry("flank", entries, FlankRule)
        predictor = FlankContrast.from_sequences(
            occupancy.predictor, rule, occupancy.both_strands, pack_sequences(sequences)
        )
        defaults = {
            "window": rule.window,
            "window_range": (rule.window, rule.window),
            "step": occupancy.step,
            "scored_span": "center",
            "grid": PROBABILITY_GRID,
            "both_strands": occupancy.both_strands,
            "sites_only": occupancy.sites_only,
        }
        return cls._from_predictor(predictor, (0, 1), defaults, settings)

    @classmethod
    def _from_predictor(
        cls, predictor: Predictor, extremes: tuple[float, float], defaults: dict[str, Any], settings: dict[str, Any]
    ) -> Self:
        check_keywords(settings, SETTING_NAMES)
        low, high = extremes
        if low == high:
            high = low + max(abs(low), 1)
        score_range = (high, low) if settings.get("direction") == "lower" else (low, high)
        entries: dict[str, Any] = defaults | {"score_range": score_range} | settings
        return cls(predictor=predictor, **entries)

    @classmethod
    @validate_arguments
    def load(cls, path: PathLike) -> Self:
        """Read a model file of format 1 or 2, plain or compressed."""
        with open_input(path) as stream:
            text = stream.read(MAX_FILE_BYTES + 1)
        try:
            settings, predictor = decode_document(text)
            model = cls(predictor=predictor, **settings)
        except UnsupportedFormatError as error:
            raise GenoscanError(f"{path} {error}; upgrade genoscan") from error
        except GenoscanError as error:
            cause = str(error).replace("`", "")  # the file's keys must not be rendered as flags
            raise GenoscanError(f"{path} is not a valid model: {cause}; copy, save or train it again") from error
        vars(model)["checksum"] = sha256(text).hexdigest()
        return model

    def to_json(self) -> bytes:
        """Return the content of the model file."""
        return encode_document(self, self.predictor)

    @validate_arguments
    def save(self, path: PathLike) -> None:
        """Write the model file, compressed if `path` ends in `.gz`."""
        from genoscan.formats.text import compress_for_path

        with OutputFiles() as outputs, wrap_write_errors(path):
            outputs.open(path).write(compress_for_path(self.to_json(), path))

    @cached_property
    def checksum(self) -> str:
        """SHA-256 of the uncompressed model file."""
        return sha256(self.to_json()).hexdigest()

    @property
    def features(self) -> FeatureSet:
        if self.predictor.features is None:
            raise OptionError(f"the model {self.name} is a {self.predictor.kind}, with no features to explain")
        return self.predictor.features

    @property
    def valid_lengths(self) -> str:
        return " to ".join(f"{length:,}" for length in dict.fromkeys(self.window_range))

    @validate_arguments
    def predict(self, sequences: "Sequences") -> NDArray[np.float32]:
        """Score each sequence as one window.

        Parameters
        ----------
        sequences : str, list of str, or a pandas, polars or Arrow column

        Returns
        -------
        numpy.ndarray
            (sequences,); NaN for an unknown base or a length outside `window_range`.
        """
        return self.predictor.apply_link(self.margins(sequences))

    @validate_arguments
    def margins(self, sequences: "Sequences") -> Floats:
        """Return the scores of `predict` before the link: log-odds, for a boosted classifier."""
        return self._map_valid_sequences(self.predictor.predict_margins, sequences, ())

    @validate_arguments
    def explain(self, sequences: "Sequences") -> Floats:
        """Return (sequences, features + 1): each feature's SHAP value, then the base value. They sum to the margin."""
        return self._map_valid_sequences(self.predictor.explain_margins, sequences, (len(self.features) + 1,))

    @validate_arguments
    def scorer(self, window: Window | None = None, step: Step | None = None) -> Scorer:
        """Return the scorer that `scan` runs over a genome. None selects the model's default."""
        if self.sites_only:
            raise OptionError(
                f"the model {self.name} was trained on sites, so its scores are not valid elsewhere; "
                "score sites with `genoscan predict --genome GENOME --sites BED`"
            )
        window, step = window or self.window, step or self.step
        if not self.window_range[0] <= window <= self.window_range[1]:
            raise OptionError(
                f"the model {self.name} is valid for windows of {self.valid_lengths} bases, not {window:,}; "
                "leave out `window`, and use `bin` for a smoother track"
            )
        gc_range = self.training.get("gc_range") if window >= _MIN_WINDOW_FOR_GC_RANGE else None
        entries = {field.name: getattr(self, field.name) for field in fields(ScorerSpec) if field.name in SETTING_NAMES}
        entries |= {
            "checksum": self.checksum,
            "window": window,
            "step": step,
            "organism": self.training.get("organism"),
            "caveat": self.predictor.caveat,
            "link": "logit" if self.predictor.is_probability else "identity",
            "gc_range": gc_range and (float(gc_range[0]), float(gc_range[1])),
        }
        return self.predictor.create_scorer(ScorerSpec(**entries), self.both_strands)

    def _map_valid_sequences(
        self, function: Callable[[PackedSequences, bool], Floats], sequences: Sequences, row_shape: tuple[int, ...]
    ) -> Floats:
        """Apply `function` to the sequences whose length is in `window_range`. The others get NaN."""
        packed = pack_sequences(sequences)
        is_valid = (packed.lengths >= self.window_range[0]) & (packed.lengths <= self.window_range[1])
        if is_valid.all():
            return function(packed, self.both_strands)
        results = np.full((packed.row_count, *row_shape), np.nan)
        results[is_valid] = function(packed.take(np.flatnonzero(is_valid)), self.both_strands)
        return results
