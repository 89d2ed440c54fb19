"""What a model needs of the function that turns bases into scores."""

from typing import Annotated, Any, ClassVar, Protocol, Self

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from genoscan.core.arrays import Floats
from genoscan.core.scorer import Scorer, ScorerSpec
from genoscan.core.sequences import PackedSequences
from genoscan.features.feature_set import FeatureSet

MAX_VALUE = 1e18  # of a leaf, weight or k-mer value, so that no sum overflows float32

Value = Annotated[float, Meta(ge=-MAX_VALUE, le=MAX_VALUE)]


class Predictor(Protocol):
    """Immutable, shared by threads, and picklable. Each kind is listed in `serialization.PREDICTOR_TYPES`."""

    kind: ClassVar[str]  # its name in a model file

    @property
    def features(self) -> FeatureSet | None:
        """The columns of `explain_margins`, or None if the predictor has none."""
        ...

    @property
    def caveat(self) -> str | None:
        """A sentence for a run's summary."""
        ...

    @property
    def is_probability(self) -> bool:
        """Whether scores lie between 0 and 1, so that segment areas sum log-odds."""
        ...

    @classmethod
    def from_dict(cls, entries: dict[str, Any]) -> Self:
        """Validate and read the predictor's entries of a model file."""
        ...

    def to_dict(self) -> dict[str, Any]: ...

    def describe(self) -> dict[str, Any]:
        """Return the entries that `genoscan models NAME` shows."""
        ...

    def check_settings(self, window_range: tuple[int, int], both_strands: bool) -> None:
        """Raise OptionError if the predictor cannot run with these settings."""
        ...

    def predict_margins(self, sequences: PackedSequences, both_strands: bool) -> Floats:
        """Return each sequence's margin; NaN if it holds an unknown base. Every length is in the window range."""
        ...

    def apply_link(self, margins: Floats) -> NDArray[np.float32]:
        """Return the scores of `margins`."""
        ...

    def explain_margins(self, sequences: PackedSequences, both_strands: bool) -> Floats:
        """Return (sequences, features + 1): SHAP values, then the base value. Called only if there are `features`."""
        ...

    def create_scorer(self, spec: ScorerSpec, both_strands: bool) -> Scorer: ...
