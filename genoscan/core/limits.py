"""The limits that commands, recipes and model files share, as types that msgspec validates."""

from typing import Annotated

from msgspec import Meta

MAX_WINDOW = 50_000  # a k-mer count fits 16 bits
MAX_STEP = 1_000_000
MAX_BIN = 20_000_000  # a bin lies in one chunk, so this bounds a task's memory
MAX_CHUNK_SIZE = 1 << 28
MAX_THREADS = 1024
MAX_GAP = 10_000_000
MAX_MIN_LENGTH = 100_000_000
MAX_SCORE = 1e38  # finite in float32

Window = Annotated[int, Meta(ge=1, le=MAX_WINDOW)]
Step = Annotated[int, Meta(ge=1, le=MAX_STEP)]
BinSize = Annotated[int, Meta(ge=1, le=MAX_BIN)]
ChunkSize = Annotated[int, Meta(ge=1, le=MAX_CHUNK_SIZE)]
ThreadCount = Annotated[int, Meta(ge=1, le=MAX_THREADS)]
Gap = Annotated[int, Meta(ge=0, le=MAX_GAP)]
MinLength = Annotated[int, Meta(ge=0, le=MAX_MIN_LENGTH)]
Score = Annotated[float, Meta(ge=-MAX_SCORE, le=MAX_SCORE)]
Seed = Annotated[int, Meta(ge=0, le=2**32 - 1)]
