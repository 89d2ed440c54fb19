"""The benchmarks' genomes: real chromosomes, and larger genomes that are concatenated from them."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from xopen import xopen

from genoscan.genome.reference import open_genome

EXAMPLE = Path(__file__).parent.parent / "examples" / "mouse.fa"

_PACKAGED = {"chr20": ("vt-examples", "ref/20.fa.gz"), "chr2R": ("augustus-doc", "tutorial/data/chr2R.fa")}
_LINE_LENGTH = 50

Records = Iterable[tuple[str, np.ndarray]]


def get_data_directory() -> Path:
    if "GENOSCAN_DATA" not in os.environ:
        raise SystemExit("set GENOSCAN_DATA to the directory of reference data (docs/development.md)")
    return Path(os.environ["GENOSCAN_DATA"]).resolve()


def get_genome(name: str, directory: Path) -> Path:
    """Return the path of an indexed FASTA, which is created on first use.

    `example` (178 kb of mouse), `yeast`, `chr8` (mm9), `chr20` (hg19), `chr2R` (fly, soft-masked), `mm9-sized`,
    `tenth` (each of its contigs a tenth as long), `scaffolds` (500,000 of 2 kb) and `one-contig` (1 Gb).
    """
    path = directory / f"{name}.fa"
    if not path.exists():
        temporary_path = path.with_suffix(f".{os.getpid()}.tmp")
        _create_genome(name, temporary_path, directory)
        temporary_path.rename(path)
    if not path.with_suffix(".fa.fai").exists():
        with open_genome(path):
            pass
    return path


def _create_genome(name: str, path: Path, directory: Path) -> None:
    if name == "example":
        _decompress_file(EXAMPLE, path)
    elif name == "yeast":
        _decompress_file(get_data_directory() / "yeast" / "sacCer3.fa.gz", path)
    elif name == "chr8":
        _decompress_file(get_data_directory() / "mouse" / "mm9_chr8.fa.gz", path)
    elif name in _PACKAGED:
        package, member = _PACKAGED[name]
        with TemporaryDirectory() as package_directory:
            subprocess.run(["apt-get", "download", "-qq", package], cwd=package_directory, check=True)
            subprocess.run(["dpkg", "-x", *Path(package_directory).glob("*.deb"), package_directory], check=True)
            _decompress_file(next(Path(package_directory).rglob(member)), path)
    else:
        _write_fasta(
            path, _generate_contigs(_get_lengths(name), get_genome("chr20", directory), get_genome("chr2R", directory))
        )


def _decompress_file(source: Path, path: Path) -> None:
    with xopen(source, "rb") as stream, path.open("wb") as copy:
        shutil.copyfileobj(stream, copy)


def _get_lengths(name: str) -> dict[str, int]:
    if name == "scaffolds":
        return {f"scaffold_{index}": 2000 for index in range(500_000)}
    if name == "one-contig":
        return {"chr1": 1_000_000_000}
    sizes = next((get_data_directory() / "chrom_sizes").glob("mm9*")).read_text().split()
    divisor = {"mm9-sized": 1, "tenth": 10}[name]
    return {contig: int(size) // divisor for contig, size in zip(sizes[::2], sizes[1::2], strict=True)}


def _generate_contigs(lengths: dict[str, int], *sources: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Cut contigs cyclically from the sources and their reverse complements."""
    forward = b"".join(b"".join(source.read_bytes().split(b"\n")[1:]) for source in sources)
    pool = np.frombuffer(forward + forward.translate(bytes.maketrans(b"ACGTacgt", b"TGCAtgca"))[::-1], np.uint8)
    offset = 0
    for name, length in lengths.items():
        fits = offset + length <= len(pool)
        yield name, pool[offset : offset + length] if fits else np.resize(np.roll(pool, -offset), length)
        offset = (offset + length) % len(pool)


def _write_fasta(path: Path, records: Records) -> None:
    with path.open("wb") as stream:
        for name, letters in records:
            full_lines_length = len(letters) // _LINE_LENGTH * _LINE_LENGTH
            lines = np.full((full_lines_length // _LINE_LENGTH, _LINE_LENGTH + 1), ord("\n"), np.uint8)
            lines[:, :_LINE_LENGTH] = letters[:full_lines_length].reshape(-1, _LINE_LENGTH)
            last_line = letters[full_lines_length:].tobytes()
            stream.writelines([f">{name}\n".encode(), lines.data, last_line + b"\n" if last_line else b""])
