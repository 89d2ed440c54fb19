"""What a task contributes to a bigWig: its data blocks and finest zoom blocks as payloads, and their index entries."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from genoscan.core.payloads import EncodedChunk, Payload
from genoscan.formats.bigwig import zoom
from genoscan.formats.bigwig.encoder import encode_sections_and_records
from genoscan.formats.bigwig.indexes import Blocks
from genoscan.tracks.track import Track, ValueTransform

# Tasks compress this many zoom levels, which leaves the driver 1/64 of the records.
TASK_LEVEL_COUNT = 3

Record = list[float]


class ZoomLevelPart(NamedTuple):
    """One chunk's records of a level. The first and last stay open: their bins may continue in a neighboring chunk."""

    first_record: Record
    last_record: Record | None  # None if the chunk has only one record
    inner_leaves: bytes
    inner_count: int


class BlockMetadata(NamedTuple):
    section_leaves: bytes
    level_parts: list[ZoomLevelPart]
    coarse_records: zoom.Records  # of the finest level that the driver compresses, or else of the coarsest level
    minimum: float
    maximum: float
    sums: zoom.Records  # (8,), of each column of the records


@dataclass(frozen=True)
class BlockEncoder:
    """The payloads are the sections, then the inner records of each task level. An empty track has none."""

    display: ValueTransform
    reductions: Sequence[int]

    def __call__(self, track: Track) -> EncodedChunk:
        sections, records = encode_sections_and_records(track, self.display, self.reductions[0])
        if not len(records):
            return EncodedChunk([])
        levels = [records]
        for reduction in self.reductions[1 : TASK_LEVEL_COUNT + 1]:
            levels.append(zoom.fold_records(levels[-1], reduction))
        records, task_levels = levels[-1], levels[:TASK_LEVEL_COUNT]
        level_blocks = zoom.compress_levels([level[1:-1] for level in task_levels])
        payloads = [Payload(blocks.data) for blocks in (sections, *level_blocks)]
        level_parts = list(map(_describe_level, task_levels, level_blocks))
        totals = records[:, zoom.MINIMUM].min(), records[:, zoom.MAXIMUM].max(), records.sum(axis=0)
        return EncodedChunk(payloads, BlockMetadata(sections.leaves.tobytes(), level_parts, records.copy(), *totals))


def _describe_level(records: zoom.Records, inner_blocks: Blocks) -> ZoomLevelPart:
    last_record = records[-1].tolist() if len(records) > 1 else None
    return ZoomLevelPart(records[0].tolist(), last_record, inner_blocks.leaves.tobytes(), len(records[1:-1]))
