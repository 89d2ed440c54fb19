from types import SimpleNamespace

import numpy as np
import pytest

from tests.analysis.nucleosomes.factories import write_bigwig
from tests.helpers import generate_dna, write_fasta


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A genome and two noisy replicates, with every kind of region that is left out."""
    directory, rng = tmp_path_factory.mktemp("study"), np.random.default_rng(1)
    long = generate_dna(20_000, 1)
    contigs = {
        "long": long[:3000] + "N" * 40 + long[3040:5000].lower() + "R" + long[5001:],
        "tiny": generate_dna(499, 2),
        "exact": generate_dna(500, 3),
        "unlisted": generate_dna(1500, 4),
        "a": generate_dna(6001, 5),
    }
    replicates = {}, {}
    for name in ("long", "tiny", "exact", "a"):
        size = len(contigs[name])
        depth = np.convolve(rng.gamma(0.05, 4, size + 146), np.ones(147), "valid")
        if name == "long":
            depth[8000:9500], depth[12_000:12_003] = 0, 2000
        for replicate in replicates:
            replicate[name] = rng.poisson(depth).astype(np.float32) / 4
    return SimpleNamespace(
        contigs=contigs,
        replicates=replicates,
        summed={name: replicates[0][name] + replicates[1][name] for name in replicates[0]},
        genome=write_fasta(directory / "genome.fa", contigs),
        files=[write_bigwig(directory / f"{index}.bw", values) for index, values in enumerate(replicates)],
    )
