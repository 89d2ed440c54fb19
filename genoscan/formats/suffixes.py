"""The one table of file name suffixes and their formats."""

from collections.abc import Sequence

from genoscan.core.errors import OptionError
from genoscan.core.output_files import get_file_descriptor
from genoscan.core.paths import STANDARD_STREAM, PathLike, get_format_suffix, is_gzip_name

FORMATS_BY_SUFFIX = {
    ".bedgraph": "bedgraph",
    ".bg": "bedgraph",
    ".bw": "bigwig",
    ".bigwig": "bigwig",
    ".tsv": "tsv",
    ".txt": "tsv",
    ".tab": "tsv",
    ".csv": "csv",
    ".pq": "parquet",
    ".parquet": "parquet",
    ".bed": "bed",
    ".narrowpeak": "narrowpeak",
    ".broadpeak": "broadpeak",
    ".bb": "bigbed",
    ".bigbed": "bigbed",
    ".gff3": "gff3",
    ".gff": "gff3",
    ".gff2": "gtf",
    ".gtf": "gtf",
    ".png": "png",
    ".svg": "svg",
    ".pdf": "pdf",
}

# The formats that each kind of output accepts. The first is that of standard output.
TRACK_FORMATS = ("bedgraph", "bigwig", "parquet", "bed")
TABLE_FORMATS = ("tsv", "csv", "parquet")
SITE_FORMATS = ("bed", *TABLE_FORMATS, "gff3")
FIGURE_FORMATS = ("png", "svg", "pdf")

_BINARY_FORMATS = ("bigwig", "bigbed", "parquet", "png", "pdf")


def get_format(path: PathLike) -> str | None:
    """Return the format that the suffix of `path` names, ignoring case and `.gz`."""
    return FORMATS_BY_SUFFIX.get(get_format_suffix(path))


def get_output_format(path: PathLike, formats: Sequence[str]) -> str:
    """Return which of `formats` the output `path` has, or raise OptionError."""
    output_format = get_format(path)
    if output_format is None and (path == STANDARD_STREAM or get_file_descriptor(path) is not None):
        return formats[0]
    if output_format is None or output_format not in formats:
        suffixes = [suffix for suffix, name in FORMATS_BY_SUFFIX.items() if name in formats]
        raise OptionError(f"cannot tell the format of {path}; end its name in one of {', '.join(suffixes)}")
    if output_format in _BINARY_FORMATS and is_gzip_name(path):
        raise OptionError(f"{path}: this format is compressed already; omit the .gz")
    return output_format
