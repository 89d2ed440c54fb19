"""Builds the shipped `nucleosome-pattern` from `nucleosome-occupancy` and yeast's training chromosomes:

python models/calibrate_nucleosome_pattern.py sacCer3.fa -o nucleosome-pattern.json
"""

import click
import numpy as np

from genoscan import Model, load_model
from genoscan.core.sequences import PackedSequences
from genoscan.genome.reference import open_genome

FLANK = 250  # as in Tevanyan and Poptsova 2019
# All but the held-out chrII, chrVII, chrXI and chrXVI.
TRAINING_CHROMOSOMES = [f"chr{numeral}" for numeral in "I III IV V VI VIII IX X XII XIII XIV XV".split()]  # noqa: SIM905


@click.command()
@click.argument("genome_path", type=click.Path(exists=True))
@click.option("-o", "--output", required=True)
def calibrate_pattern(genome_path: str, output: str) -> None:
    with open_genome(genome_path) as genome:
        if missing_names := [name for name in TRAINING_CHROMOSOMES if name not in genome.names]:
            raise click.ClickException(f"{genome_path} lacks {missing_names[0]}; expected sacCer3 with UCSC's names")
        contigs = np.array([genome.names.index(name) for name in TRAINING_CHROMOSOMES])
        sequences = PackedSequences(*genome.read_intervals(genome.to_intervals().take(contigs)))
    occupancy = load_model("nucleosome-occupancy")
    training = {key: occupancy.training[key] for key in ("organism", "citation", "gc_range")}
    Model.from_occupancy(
        occupancy,
        sequences,
        FLANK,
        name="nucleosome-pattern",
        description="Depth of a dip in intrinsic occupancy below a flank's peak, as a quantile of yeast's positions",
        segment_threshold=0.95,
        segment_min_length=50,
        training=training | {"occupancy_checksum": occupancy.checksum, "chromosomes": TRAINING_CHROMOSOMES},
    ).save(output)


if __name__ == "__main__":
    calibrate_pattern()
