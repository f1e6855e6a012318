import os

import pytest

from haarcade.files import open_regular, walk_files

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links and FIFOs")


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def names(root, **options):
    return [found.name for found in walk_files(root, **options)]


def test_files_come_in_a_fixed_order_without_hidden_and_system_ones(tmp_path):
    stray = [".git/x", ".x", "@eaDir/x", "$Recycle.Bin/x", "System Volume Information/x"]
    make(tmp_path, "z", "b/a/x", "b/y", "a/x", "c", "b/__MACOSX/x", *stray)
    passed = []
    assert names(tmp_path, on_passed_over=passed.append) == ["c", "z", "a/x", "b/y", "b/a/x"]
    assert len(passed) == 6


@posix_only
def test_links_are_followed_once_and_real_names_win(tmp_path):
    make(tmp_path, "root/real/x", "outside/y")
    for link, target in {
        "a": "real",
        "b": "../outside",
        "c": "../outside",
        "real/up": "..",
    }.items():
        (tmp_path / "root" / link).symlink_to(target)
    assert names(tmp_path / "root") == ["b/y", "real/x"]


@posix_only
def test_a_skipped_folder_is_not_entered_unless_it_holds_the_root(tmp_path):
    make(tmp_path, "x", "out/deep/y")
    (tmp_path / "link").symlink_to("out/deep")
    assert names(tmp_path, skipped=[tmp_path / "out"]) == ["x"]
    assert names(tmp_path / "out", skipped=[tmp_path]) == ["deep/y"]


@posix_only
def test_failures_are_told_or_raised(tmp_path):
    (tmp_path / "nowhere").symlink_to("missing")
    (tmp_path / "self").symlink_to("self")
    failed = []
    assert names(tmp_path, on_error=lambda found, error: failed.append(found.name)) == []
    assert failed == ["nowhere", "self"]
    with pytest.raises(FileNotFoundError):
        names(tmp_path / "missing")


@posix_only
def test_a_fifo_is_neither_listed_nor_opened(tmp_path):
    os.mkfifo(tmp_path / "a.jpg")
    assert names(tmp_path) == []
    with pytest.raises(OSError, match="not an ordinary file"):
        open_regular(tmp_path / "a.jpg")
