"""The GFF3 that `find` writes, whose rows are sites rather than transcripts."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genoscan.core.paths import PathLike
from genoscan.formats.arrow import to_arrow_array
from genoscan.formats.gff_attributes import MAX_KEY_LENGTH, locate_attributes
from genoscan.formats.gff_columns import decode_values, read_gff_columns
from genoscan.formats.text_lines import parse_numbers


def is_site_file(path: PathLike) -> bool:
    """A file without rows counts too: `find` writes one when there is no site."""
    if not Path(path).is_file():  # a pipe can be read only once
        return False
    with closing(read_gff_columns(path)) as batches:
        first_batch = next(batches, None)
    return first_batch is None or first_batch.source[0].as_py() == "genoscan"


def read_site_batches(path: PathLike, extra_columns: bool = False) -> Iterator[pa.Table]:
    """Yield tables of `chrom, start, end, name, score, strand`; with `extra_columns`, the other attributes as text."""
    extra_names = _list_attribute_names(path) if extra_columns else []
    for batch in read_gff_columns(path):
        batch.lines.check_rows(~batch.is_reversed, "a start must not lie past its end, on either strand")
        attributes = locate_attributes(batch.attributes, [f"{name}=" for name in ("Name", *extra_names)])
        score = parse_numbers(batch.score)
        columns = {
            "chrom": decode_values(batch.chrom),
            "start": to_arrow_array(batch.start),
            "end": to_arrow_array(batch.end),
            "name": decode_values(attributes.get_values("Name=")),
            "score": to_arrow_array(score, np.isnan(score)),
            "strand": batch.strand,
        }
        extras = {name: attributes.get_values(f"{name}=") for name in extra_names if name not in columns}
        yield pa.table(columns | extras)


def _list_attribute_names(path: PathLike) -> list[str]:
    """Each structure has its own attributes, so the first rows need not name them all."""
    names: list[str] = []
    for batch in read_gff_columns(path):
        layouts = pc.unique(pc.replace_substring_regex(batch.attributes, "=[^;]*", ""))
        names += [name for layout in layouts.to_pylist() for name in layout.split(";")]
    return [
        name for name in dict.fromkeys(names) if name != "Name" and name.isidentifier() and len(name) < MAX_KEY_LENGTH
    ]
