import numpy as np
import pyBigWig


def write_bigwig(path, coverage):
    """Zeros are left out of the file, as some tools do."""
    with pyBigWig.open(str(path), "w") as bigwig:
        bigwig.addHeader([(name, len(values)) for name, values in coverage.items()], maxZooms=0)
        for name, values in coverage.items():
            if len(positions := np.flatnonzero(values)):
                bigwig.addEntries(name, positions.tolist(), values=values[positions].astype(float).tolist(), span=1)
    return path


def write_bed(path, rows):
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return path
