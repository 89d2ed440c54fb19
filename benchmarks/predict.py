"""`predict` on one sequence and on a million."""

from functools import partial

import genoscan
from benchmarks.harness import Bench

SEQUENCE_COUNT = 1_000_000
UNIT = "k sequences/s"


def run(bench: Bench) -> None:
    bench.record_row("`predict`", "one 10-mer", bench.time_command("predict", "GGGGCCCCAT", repeats=3).wall, "s")
    bases = "".join(bench.get_genome("chr2R").read_text().split("\n")[1:]).upper().replace("N", "A")
    fasta, table = bench.scratch / "sequences.fa", bench.scratch / "scores.tsv"
    for length in 10, 300:
        title = f"a million {length}-mers"
        sequences = [bases[start : start + length] for start in range(0, 20 * SEQUENCE_COUNT, 20)]
        fasta.write_text("".join(f">s{index}\n{sequence}\n" for index, sequence in enumerate(sequences)))
        timing = bench.time_command("predict", "--input", fasta, "-o", table, repeats=2)
        bench.record_row(
            "`predict`, FASTA to TSV", title, SEQUENCE_COUNT / 1000 / timing.wall, UNIT, peak_mb=timing.peak_mb
        )
        timing = bench.time_call(partial(genoscan.predict, sequences), 2)
        bench.record_row("`genoscan.predict`", title, SEQUENCE_COUNT / 1000 / timing.wall, UNIT)
    oligos = [sequence[:10] for sequence in sequences[: SEQUENCE_COUNT // 10]]
    timing = bench.time_call(lambda: genoscan.predict(oligos, explain=True), 2)
    bench.record_row("`genoscan.predict(explain=True)`", "100,000 10-mers", len(oligos) / 1000 / timing.wall, UNIT)
