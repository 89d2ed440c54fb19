"""200 trees of 31 leaves on `kmers81`: FASTA to bigWig, beside other libraries' prediction alone."""

import json
import os
import subprocess
import sys
from pathlib import Path

import lightgbm
import numpy as np

import genoscan
from benchmarks.harness import Bench

WINDOW, STEP = 500, 10
LARGE_GENOME = "mm9-sized"
UNIT = "M windows/CPU s"

_LLEAVES_SCRIPT = """
import sys, time, lleaves, numpy
model, matrix = lleaves.Model(sys.argv[1]), numpy.load(sys.argv[2])
model.compile()
def measure_seconds():
    start_time = time.process_time()
    model.predict(matrix, n_jobs=1)
    return time.process_time() - start_time
print(min(measure_seconds() for _ in range(5)))
"""


def run(bench: Bench) -> None:
    booster, model_path = _fit_booster(bench), bench.scratch / "model.json"
    genoscan.Model.from_estimator(booster, "kmers81", WINDOW, step=STEP).save(model_path)
    matrix = _count_peer_features(bench)
    lleaves = "lleaves, predicting alone", _measure_lleaves_rate(bench, booster, matrix)
    lightgbm_rate = len(matrix) / 1e6 / bench.time_call(lambda: booster.predict(matrix, num_threads=1)).cpu

    job = "`scan` with 200 trees, FASTA to bigWig"
    rate = _measure_scan_rate(bench, model_path)
    bench.record_row(job, LARGE_GENOME, rate, UNIT, *lleaves)
    bench.record_row(job, LARGE_GENOME, rate, UNIT, "LightGBM, predicting alone", lightgbm_rate)
    haswell = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(bench.scratch)}
    haswell_rate = _measure_scan_rate(bench, model_path, os.environ | haswell)
    bench.record_row(f"{job}, compiled for Haswell", LARGE_GENOME, haswell_rate, UNIT, "compiled for this CPU", rate)

    track_path = bench.scratch / "t.bw"
    timing = bench.time_call(
        lambda: genoscan.scan(bench.get_genome("chr2R"), track_path, model=model_path), 3, [track_path]
    )
    call_rate = bench.get_megabases("chr2R") / STEP / timing.cpu
    bench.record_row("`genoscan.scan` with 200 trees, FASTA to bigWig", "chr2R", call_rate, UNIT, *lleaves)


def _fit_booster(bench: Bench) -> lightgbm.Booster:
    """Fit yeast's nucleosome patterns."""
    tiles = genoscan.label(bench.get_genome("yeast"), coverage=bench.data / "yeast" / "mnase_1.bw", tile=200)
    dataset = lightgbm.Dataset(genoscan.count_features("kmers81", tiles["sequence"]), tiles["label"].to_numpy())
    return lightgbm.train({"objective": "binary", "num_leaves": 31, "verbosity": -1}, dataset, 200)


def _count_peer_features(bench: Bench) -> np.ndarray:
    """The peers get human windows in the genome's order, as `scan` does."""
    sequence = "".join(bench.get_genome("chr20").read_text().split("\n")[200_000:250_000])
    windows = [sequence[start : start + WINDOW] for start in range(0, len(sequence) - WINDOW, STEP)]
    return genoscan.count_features("kmers81", windows)


def _measure_scan_rate(bench: Bench, model_path: Path, environment: dict[str, str] | None = None) -> float:
    summary_path = bench.scratch / "summary.json"
    options = "--model", model_path, "-o", bench.scratch / "t.bw", "--summary", summary_path
    bench.time_command("scan", bench.get_genome("example"), *options, env=environment)  # compiles
    timing = bench.time_command("scan", bench.get_genome(LARGE_GENOME), *options, env=environment)
    return json.loads(summary_path.read_text())["windows_scored"] / 1e6 / timing.cpu


def _measure_lleaves_rate(bench: Bench, booster: lightgbm.Booster, matrix: np.ndarray) -> float:
    booster_path, matrix_path = bench.scratch / "booster.txt", bench.scratch / "matrix.npy"
    booster.save_model(booster_path)
    np.save(matrix_path, matrix)
    command = [_install_lleaves(bench.work / "lleaves"), "-c", _LLEAVES_SCRIPT, booster_path, matrix_path]
    return len(matrix) / 1e6 / float(subprocess.check_output(command))


def _install_lleaves(environment_directory: Path) -> Path:
    """Return the interpreter of a separate environment: lleaves needs an older llvmlite than Numba does."""
    python = environment_directory / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", environment_directory], check=True)
    subprocess.run([python, "-m", "pip", "install", "-q", "lleaves", "llvmlite<0.45"], check=True)
    return python
