from genoscan.engine.chunks import ChunkPlan
from genoscan.engine.run import Run
from tests.helpers import write_fasta


def plan_base_counts(directory, lengths, tile_size):
    genome = write_fasta(directory / "g.fa", {f"c{index}": "A" * length for index, length in enumerate(lengths)})
    with Run(genome) as run:
        return ChunkPlan(run.genome, run.regions, tile_size, padding=0).base_counts


def test_chunk_plan_does_not_join_the_end_of_a_contig_to_a_full_tile(tmp_path):
    assert plan_base_counts(tmp_path, [19_000, 20_000], 10_000) == [10_000, 9000, 10_000, 10_000]


def test_chunk_plan_joins_small_contigs(tmp_path):
    assert plan_base_counts(tmp_path, [936] * 25, 10_000) == [9360, 9360, 4680]
