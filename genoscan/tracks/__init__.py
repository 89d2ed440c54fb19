"""One chunk's results in memory, independent of any file format."""
