"""Factories and runners that the tests share."""

import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent
EXAMPLE_GENOME = ROOT / "examples" / "mouse.fa"
COMMAND = [sys.executable, "-m", "genoscan"]


def generate_dna(length, seed=0, letters="ACGT"):
    return np.random.default_rng(seed).choice(np.frombuffer(letters.encode(), np.uint8), length).tobytes().decode()


def reverse_complement(sequence):
    return sequence.translate(str.maketrans("ACGTacgt", "TGCAtgca"))[::-1]


def format_fasta(contigs, width=60):
    return "".join(
        f">{name}\n" + "".join(sequence[start : start + width] + "\n" for start in range(0, len(sequence), width))
        for name, sequence in contigs.items()
    )


def write_fasta(path, contigs, width=60):
    path.write_text(format_fasta(contigs, width))
    return path


def run_cli(*arguments, **options):
    """Run the real command in a process of its own."""
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)
