"""Detects that a genome file was modified or replaced after it was opened."""

import os
from typing import NamedTuple, Self

from genoscan.core.errors import GenoscanError
from genoscan.core.paths import PathLike


class FileSignature(NamedTuple):
    size: int
    mtime_ns: int
    ctime_ns: int
    inode: int

    @classmethod
    def from_status(cls, status: os.stat_result) -> Self:
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)

    def check_unchanged(self, path: PathLike, status: os.stat_result) -> None:
        current = self.from_status(status)
        is_modified = (current.size, current.mtime_ns) != (self.size, self.mtime_ns)
        # Neither suffices alone: a cluster worker's mount may number inodes differently, and chmod sets the ctime.
        is_replaced = current.inode != self.inode and current.ctime_ns != self.ctime_ns
        if is_modified or is_replaced:
            raise GenoscanError(f"{path} was modified or replaced during the run; run again once the file is final")
