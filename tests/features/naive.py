"""Feature values from Python strings alone."""

from itertools import product

from tests.helpers import reverse_complement

STEPS = ["AA", "GG", "AC", "CA", "AT", "TA", "AG", "GA", "CG", "GC"]
BLOCKS = {"steps": [{"k": 2, "symmetric": True}], "kmers81": [{"k": 2}, {"k": 3}, {"gc": True}]}


def count_naive_features(features, sequence):
    values = []
    for block in BLOCKS[features] if isinstance(features, str) else features:
        zone = sequence.upper().replace("U", "T")[slice(*block.get("zone", [None]))]
        if block.get("gc"):
            values.append((zone.count("G") + zone.count("C")) / max(len(zone), 1))
            continue
        k = block.get("k") or len(block["kmers"][0])
        zone_kmers = [zone[start : start + k] for start in range(len(zone) - k + 1)]
        kmers = block.get("kmers") or ["".join(letters) for letters in product("ACGT", repeat=k)]
        if not block.get("symmetric"):
            values += [zone_kmers.count(kmer) for kmer in kmers]
            continue
        if "k" in block:
            kmers = STEPS if k == 2 else [kmer for kmer in kmers if kmer <= reverse_complement(kmer)]
        values += [sum(map(zone_kmers.count, {kmer, reverse_complement(kmer)})) for kmer in kmers]
    return values
