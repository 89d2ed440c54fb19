import os
import stat
from pathlib import Path

import pytest

from genoscan import GenoscanError, OptionError
from genoscan.core.output_files import OutputFiles


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def list_tree(directory):
    return sorted(str(path.relative_to(directory)) for path in directory.rglob("*"))


@pytest.fixture
def old_directory(tmp_path):
    (tmp_path / "d").mkdir(0o750)
    (tmp_path / "d" / "old").touch()
    return tmp_path / "d"


@pytest.mark.parametrize("mode", [0o600, 0o400, 0o664])
def test_output_files_keeps_the_mode_of_a_replaced_file(tmp_path, mode):
    path = tmp_path / "t.bed"
    path.touch()
    path.chmod(mode)
    with OutputFiles() as outputs:
        outputs.open(path).write(b"new")
        assert get_mode(next(tmp_path.glob(".genoscan-*"))) & 0o077 == mode & 0o077
    assert (get_mode(path), path.read_bytes()) == (mode, b"new")


@pytest.mark.parametrize("is_link", [False, True])
def test_output_files_appends_to_an_open_descriptor(tmp_path, is_link):
    (tmp_path / "log").write_text("old\n")
    with (tmp_path / "log").open("ab") as log, OutputFiles() as outputs:
        (tmp_path / "link").symlink_to(f"/dev/fd/{log.fileno()}")
        outputs.open(tmp_path / "link" if is_link else f"/dev/fd/{log.fileno()}").write(b"new\n")
    assert (tmp_path / "log").read_text() == "old\nnew\n"


def test_replace_directory_replaces_the_whole_directory(tmp_path, old_directory):
    with OutputFiles() as outputs:
        (outputs.replace_directory(old_directory, lambda _: True) / "new").touch()
        assert list_tree(old_directory) == ["old"]
    assert (list_tree(tmp_path), get_mode(old_directory)) == (["d", "d/new"], 0o750)


def test_replace_directory_refuses_foreign_files_and_inputs(tmp_path, old_directory):
    with pytest.raises(GenoscanError, match="did not write"), OutputFiles() as outputs:
        outputs.replace_directory(old_directory, lambda _: False)
    with pytest.raises(OptionError, match="contains the input"), OutputFiles([old_directory / "old"]) as outputs:
        outputs.replace_directory(old_directory, lambda _: True)
    assert list_tree(tmp_path) == ["d", "d/old"]


def test_replace_directory_restores_the_old_one_if_the_rename_fails(tmp_path, old_directory, monkeypatch):
    def rename_unless_temporary(path, target):
        if path.suffix == ".tmp":
            raise OSError("rename failed")
        os.rename(path, target)  # noqa: PTH104

    monkeypatch.setattr(Path, "rename", rename_unless_temporary)
    with pytest.raises(GenoscanError, match="rename failed"), OutputFiles() as outputs:
        outputs.replace_directory(old_directory, lambda _: True)
    assert list_tree(tmp_path) == ["d", "d/old"]
