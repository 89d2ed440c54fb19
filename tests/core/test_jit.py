"""A damaged or unwritable kernel cache costs time only."""

import importlib.util
import sys

import pytest
from numba.core import caching

from genoscan.core.jit import COMPILE_TIMER

SOURCE = "from genoscan.core.jit import kernel\n\n@kernel\ndef add_one(value):\n    return value + 1\n"


@pytest.fixture
def run_kernel(tmp_path, monkeypatch):
    """Return a function that imports the kernel anew, runs it, and returns whether it was compiled."""
    (tmp_path / "cached.py").write_text(SOURCE)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))

    def run():
        spec = importlib.util.spec_from_file_location("cached", tmp_path / "cached.py")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "cached", module)
        spec.loader.exec_module(module)
        initial_seconds = COMPILE_TIMER.seconds
        assert module.add_one(1) == 2
        return COMPILE_TIMER.seconds > initial_seconds

    return run


def raise_os_error(*_):
    raise OSError("read-only file system")


@pytest.mark.parametrize(("pattern", "size"), [("*.nbi", 0), ("*.nbi", 30), ("*.nbc", 0), ("*.nbc", 500)])
def test_kernel_repairs_a_damaged_cache(run_kernel, tmp_path, pattern, size):
    assert [run_kernel(), run_kernel()] == [True, False]
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(path.read_bytes()[:size])
    assert [run_kernel(), run_kernel()] == [True, False]


def test_kernel_runs_when_the_cache_cannot_be_written(run_kernel, monkeypatch):
    monkeypatch.setattr(caching.IndexDataCacheFile, "_open_for_write", raise_os_error)
    assert [run_kernel(), run_kernel()] == [True, True]


@pytest.mark.parametrize("is_in_tree", [False, True])
def test_kernel_loads_from_a_read_only_cache(run_kernel, monkeypatch, is_in_tree):
    if is_in_tree:
        monkeypatch.setattr("numba.config.CACHE_DIR", "")
    assert run_kernel()
    monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: raise_os_error())  # how Numba tests a directory
    assert not run_kernel()
