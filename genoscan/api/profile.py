"""`profile`: the values of models, structures or bigWigs in bins around sites."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec
import pyarrow as pa

from genoscan.analysis.plotting import FigureWriter
from genoscan.analysis.regions.aggregation import compute_profiles
from genoscan.analysis.regions.anchors import Anchor, BinLayout, locate_anchors
from genoscan.analysis.regions.metaplot import draw_profiles
from genoscan.analysis.regions.profile_tables import MATRIX_SCHEMA, build_bin_table, build_matrix_table
from genoscan.analysis.regions.signals import ModelSignal, Signal, StructureSignal, TrackSignal
from genoscan.core.errors import GenoscanError, OptionError
from genoscan.core.paths import PathLike, TableSource, describe_source
from genoscan.core.summary import attach_summary
from genoscan.core.validation import to_list, validate_arguments
from genoscan.engine.features import Feature, ModelSelection, StructureSelection, select_features, split_options
from genoscan.engine.run import EngineOptions, Run
from genoscan.formats.arrow import to_string_array
from genoscan.formats.bigwig.reader import BigWigReader
from genoscan.formats.suffixes import FIGURE_FORMATS, TABLE_FORMATS, get_output_format
from genoscan.formats.writer import OutputSpec, write_table
from genoscan.genome.reference import GenomePaths

MAX_FLANK = 1_000_000
MAX_BINS = 100_000
Flank = Annotated[int, msgspec.Meta(ge=1, le=MAX_FLANK)]

_SEGMENT_PARAMETERS = ("threshold", "min_length", "max_gap", "direction")
_ANCHOR_LABELS = {"center": "center", "start": "5\N{PRIME} end", "end": "3\N{PRIME} end"}


class ProfileResults(msgspec.Struct):
    region_count: int
    bin_count: int
    features: list[str]


@validate_arguments
def profile(
    genome: GenomePaths,
    sites: TableSource,
    output: PathLike | Sequence[PathLike] | None = None,
    *,
    model: ModelSelection = None,
    structure: StructureSelection = None,
    track: PathLike | Sequence[PathLike] | None = None,
    anchor: Anchor = "center",
    flank: Flank = 1000,
    bin: Flank = 10,
    **options: Any,
) -> pa.Table:
    """Average features in bins around sites, from 5' to 3', beside the value that local G+C and CpG predict.

    Parameters
    ----------
    genome
        One or more FASTA files.
    sites
        A BED, narrowPeak, GTF or GFF3 file, or a data frame.
    output
        One or more files, by suffix: TSV or CSV for the returned table, Parquet for each region's bins, and PNG, SVG
        or PDF for the figure.
    model
        One or more models, whose scores are averaged: names, files or `Model` objects.
    structure
        A structure's name, several in a list or separated by commas, or "all". A base in a site is 1, any other 0.
    track
        One or more bigWig files.
    anchor
        The position of each site that is offset 0: its center (a narrowPeak's summit), its 5' or its 3' end.
    flank
        Bases on each side of the anchor.
    bin
        Bases in a bin. It must divide `2 * flank`.
    **options
        The features' parameters, as for `find`; and `aliases`, `skip_masked`, `threads`, `scheduler`, `chunk_size`,
        `summary` and `progress`, as for `scan`.

    Returns
    -------
    pyarrow.Table
        A row for each feature and bin: `feature, offset, mean, standard_error, expected, region_count`. `summary_of`
        returns its summary.
    """
    layout = _create_layout(flank, bin)
    engine_options, parameters = split_options(options, EngineOptions)
    features, track_paths = select_features(model, structure, parameters, allow_empty=True), to_list(track)
    if not features and not track_paths:
        raise OptionError("`model`, `structure` or `track` is required")
    _reject_segment_parameters(features, parameters)
    formats = [(path, get_output_format(path, (*TABLE_FORMATS, *FIGURE_FORMATS))) for path in to_list(output)]
    source, inputs = describe_source(sites, "sites"), [sites, *track_paths, *(feature.path for feature in features)]
    with Run(genome, inputs=inputs, **engine_options) as run, ExitStack() as readers:
        figure_writers = [FigureWriter(run.outputs, path) for path, name in formats if name in FIGURE_FORMATS]
        output_specs = [OutputSpec(run.outputs, path) for path, name in formats if name in TABLE_FORMATS]
        regions = run.load_intervals(sites, "sites")
        if not len(regions):
            raise GenoscanError(f"{source} has no interval; give sites to profile")
        signals = [_create_signal(feature) for feature in features]
        for path, name in _assign_track_names(track_paths, [signal.name for signal in signals]).items():
            signals.append(TrackSignal(readers.enter_context(BigWigReader(path, run.resolver)), name))
        names = [signal.name for signal in signals]

        recorded_options = {feature.name: _describe_parameters(feature) for feature in features}
        recorded_options |= {"track": list(map(os.fspath, track_paths)), "anchor": anchor, "flank": flank, "bin": bin}
        models = {feature.name: feature.scorer.spec.describe_model() for feature in features if feature.scorer}
        provenance = run.describe_provenance("profile", recorded_options, sites=source, models=models)
        matrix_specs = [spec for spec in output_specs if spec.format == "parquet"]
        build_table = partial(build_matrix_table, names, to_string_array(run.genome.names))
        writers = [(spec.path, spec.open_table_writer(MATRIX_SCHEMA, build_table, provenance)) for spec in matrix_specs]
        profiles = compute_profiles(run, signals, regions, locate_anchors(regions, anchor), layout, writers)
        table = build_bin_table(profiles, layout)
        for spec in output_specs:
            if spec not in matrix_specs:
                write_table(spec.open_table_writer(table.schema), table)
        has_summits = anchor == "center" and regions.columns["summit"].null_count == 0
        for figure_writer in figure_writers:
            anchor_label = "summit" if has_summits else _ANCHOR_LABELS[anchor]
            figure_writer.write(draw_profiles(profiles, layout, anchor_label, "regions"))
        summary = run.write_summary(provenance, ProfileResults(len(regions), layout.bin_count, names))
    return attach_summary(table, summary)


def _create_layout(flank: int, bin_size: int) -> BinLayout:
    if 2 * flank % bin_size:
        raise OptionError(f"`bin` {bin_size:,} must divide twice `flank`, which is {2 * flank:,}")
    if 2 * flank // bin_size > MAX_BINS:
        raise OptionError(f"`bin` {bin_size:,} would make over {MAX_BINS:,} bins; increase it, or decrease `flank`")
    return BinLayout(flank, flank, bin_size)


def _reject_segment_parameters(features: Sequence[Feature], parameters: Mapping[str, Any]) -> None:
    structure_names = {feature.name for feature in features if feature.scorer is None}
    if len(structure_names) == len(features):
        return
    for parameter in _SEGMENT_PARAMETERS:
        value = parameters.get(parameter)
        if value is not None and not (isinstance(value, Mapping) and set(value) <= structure_names):
            raise OptionError(f"`{parameter}` has no effect on a model's profile, which shows its scores; omit it")


def _describe_parameters(feature: Feature) -> Any:
    return {key: value for key, value in feature.parameters.items() if not feature.scorer or key in ("window", "step")}


def _create_signal(feature: Feature) -> Signal:
    if feature.scorer is None:
        return StructureSignal(feature.finder, feature.name)
    return ModelSignal(feature.scorer, feature.name)


def _assign_track_names(paths: Sequence[PathLike], other_names: Sequence[str]) -> dict[str, str]:
    """Name each track by its file's stem, or by its path where another feature has that name."""
    stems = {os.fspath(path): Path(path).stem for path in paths}
    names = [*other_names, *stems.values()]
    return {path: stem if names.count(stem) == 1 else path for path, stem in stems.items()}
