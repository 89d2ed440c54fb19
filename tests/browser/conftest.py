import shutil

import pytest

import genoscan
from tests.helpers import EXAMPLE_GENOME, generate_dna, write_fasta


@pytest.fixture(scope="session")
def scan_directory(tmp_path_factory):
    """A directory with the example genome, its track and its segments."""
    directory = tmp_path_factory.mktemp("scan")
    shutil.copy(EXAMPLE_GENOME, directory)
    genoscan.scan(directory / "mouse.fa", [directory / "a-form.bw", directory / "segments.bed"])
    return directory


@pytest.fixture
def genome(tmp_path):
    return write_fasta(tmp_path / "g.fa", {"empty": "A" * 100, "c": generate_dna(9000)})
