"""`hub`: a directory that the UCSC browser and IGV can open."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from genoscan.browser.hub_directory import check_replaceable
from genoscan.browser.locus_search import choose_initial_locus, format_locus
from genoscan.browser.track_config import SignalTrack, TrackConfig
from genoscan.browser.track_hub import HUB_FILE, SESSION_FILE, HubLayout, get_stem, make_identifier
from genoscan.browser.tracks import check_sources, prepare_tracks
from genoscan.core.errors import GenoscanError, OptionError
from genoscan.core.output_files import OutputFiles
from genoscan.core.paths import PathLike, TableSource, is_path, wrap_write_errors
from genoscan.core.progress import log_step
from genoscan.core.summary import Summary, to_summary
from genoscan.core.validation import to_list, validate_arguments
from genoscan.formats.aliases import read_alias_groups
from genoscan.formats.twobit import write_two_bit
from genoscan.genome.contig_names import ContigResolver
from genoscan.genome.reference import GenomePaths, list_genome_paths, open_genome


class HubSummary(msgspec.Struct):
    hub: Path
    session: Path
    tracks: list[str]
    left_out: list[str]
    inputs: Summary


@validate_arguments
def hub(
    genome: GenomePaths,
    tracks: TableSource | Sequence[TableSource],
    output: PathLike,
    *,
    assembly: str | None = None,
    email: str = "unknown",
    aliases: PathLike | None = None,
) -> Summary:
    """Write a UCSC track hub and an IGV session.

    Parameters
    ----------
    genome
        FASTA or 2bit files, or a ``pyfaidx.Fasta``.
    tracks
        bigWig, BED, narrowPeak, GTF or GFF3 files, or tables of ``chrom, start, end`` as files or data frames.
    output
        A directory that is new, empty, or holds only a hub that genoscan wrote. It is replaced whole.
    assembly
        UCSC's name for the genome, such as ``mm9``. Without it, the hub carries the genome as 2bit.
    email
        The contact that the hub names.
    aliases
        A file of other names for the contigs: UCSC's chromAlias or NCBI's assembly report.

    Returns
    -------
    dict
        The paths of the ``hub`` and the ``session``, the labels of the ``tracks``, the inputs that were ``left_out``
        because they have no row, and under ``inputs`` how each matched the genome.
    """
    if assembly is not None and not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,99}", assembly, re.ASCII):
        raise OptionError(f"`assembly` must be a name like mm9 or GCF_000004195.4, not {assembly!r:.60}")
    if not re.fullmatch(r'[^\s<>"\\]+', email):
        raise OptionError(f"`email` must be a bare address, not {email!r:.60}")
    sources, genome_paths = to_list(tracks), list_genome_paths(genome)
    check_sources(sources)
    input_paths = list(filter(is_path, [*genome_paths, *sources, aliases]))
    for path in input_paths:
        if Path(path).resolve().is_relative_to(Path(output).resolve()):
            raise OptionError(f"{path} is an input inside `output`, which is replaced whole; choose another directory")

    with OutputFiles(input_paths) as outputs, TemporaryDirectory(prefix="genoscan-") as scratch:
        outputs.make_directory(Path(output).parent)
        directory = outputs.replace_directory(output, check_replaceable)
        with open_genome(genome_paths) as reference:
            resolver = ContigResolver(reference, read_alias_groups(aliases))
            prepared = prepare_tracks(sources, resolver, Path(scratch))
            nonempty = [track for track in prepared if track.path]
            left_out = [track.label for track in prepared if not track.path]
            if not nonempty:
                raise GenoscanError(f"{', '.join(left_out)}: no track has a row; there is nothing to show")
            name = assembly or make_identifier(get_stem(Path(genome_paths[0]).name))
            locus = format_locus(choose_initial_locus(nonempty, reference), reference)
            layout = HubLayout(name, None if assembly else reference, nonempty, locus)
            with wrap_write_errors(output), log_step("Writing the hub"):
                (directory / name).mkdir()
                for relative_path, text in layout.format_files(email).items():
                    (directory / relative_path).write_bytes(text.encode())
                for track_path, track in layout.tracks.items():
                    _copy_track(track, directory / track_path)
                if layout.two_bit_path:
                    with (directory / layout.two_bit_path).open("wb") as stream:
                        write_two_bit(reference, stream)
    labels, reports = [track.label for track in nonempty], to_summary(dict(resolver.reports))
    summary = HubSummary(Path(output, HUB_FILE), Path(output, SESSION_FILE), labels, left_out, reports)
    return msgspec.structs.asdict(summary)


def _copy_track(track: TrackConfig, target: Path) -> None:
    assert track.path is not None
    if isinstance(track, SignalTrack) and track.patch:
        with track.path.open("rb") as source, target.open("wb") as copy:
            copy.writelines(track.patch.iterate_bytes(source, 0, track.patch.patched_size))
    else:
        shutil.copyfile(track.path, target)
