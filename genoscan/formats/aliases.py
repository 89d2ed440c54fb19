"""Alternative contig names, from UCSC's chromAlias or NCBI's assembly report."""

import re
from collections import defaultdict

from genoscan.core.errors import GenoscanError
from genoscan.core.paths import PathLike, open_input

_REPORT_NAME_COLUMNS = (0, 4, 6, 9)  # Sequence-Name, GenBank-Accn, RefSeq-Accn, UCSC-style-name
_REPORT_ROLE = re.compile(r"assembled-molecule|\w+-(scaffold|patch)")
# UCSC's database table has a row for each alias: the alias, UCSC's name, and the alias's sources.
_TABLE_SOURCES = re.compile(r"((assembly|custom|ensembl|genbank|ncbi|refseq|ucsc|xenbase),?)+")


def read_alias_groups(path: PathLike | None) -> list[list[str]]:
    """Return groups of names that each stand for one contig."""
    if path is None:
        return []
    with open_input(path) as stream:
        lines = stream.read().decode("utf-8-sig", "backslashreplace").splitlines()
    groups: dict[str | int, list[str]] = defaultdict(list)
    for line_number, line in enumerate(lines, 1):
        fields = [field.strip(' "') for field in re.split("\t" if "\t" in line else "[,; ]+", line.strip())]
        if not any(fields) or fields[0].startswith("#"):
            continue
        if len(fields) >= 7 and _REPORT_ROLE.fullmatch(fields[1]):
            groups[line_number] = [fields[column] for column in _REPORT_NAME_COLUMNS if column < len(fields)]
        elif len(fields) == 3 and _TABLE_SOURCES.fullmatch(fields[2]):
            groups[fields[1]] += fields[:2]
        else:
            groups[line_number] = fields
    named_groups = [[name for name in group if name not in ("", "na")] for group in groups.values()]
    if not any(len(group) > 1 for group in named_groups):
        raise GenoscanError(
            f"{path} has no row with two names of a contig; "
            "give UCSC's chromAlias.txt or NCBI's assembly report, as tab-separated UTF-8 text"
        )
    return named_groups
