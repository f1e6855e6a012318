"""Nothing is lost: originals, other people's files, and finished work."""

import errno
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from PIL import ExifTags, Image

from haarcade import annotate
from haarcade.errors import HaarcadeError, UsageError


def test_clashing_names_get_separate_copies_and_labels(library, out, contents):
    photos = library("a/1.jpg", "b/1.jpg", "a/1.png", "a/1.jpg.png", "B/1.JPG", "classes.jpg")
    before = contents(photos)
    summary = annotate(photos, out, formats="yolo,voc,xmp")
    written = [name.lower() for name in contents(out)]
    assert not summary.failures
    assert len(set(written)) == len(written)
    assert {"a/1.jpg", "a/1.png", "a/1.jpg.txt", "a/1.png.txt", "b/1.jpg", "b/1.txt"} < set(written)
    for suffix in ".xml", ".xmp":
        assert sum(name.endswith(suffix) for name in written) == len(before)
    assert (out / "classes.txt").read_text() == "face\n"
    assert contents(photos) == before


def test_several_inputs_are_mirrored_from_their_common_folder(library, out, contents):
    photos = library("a/x/1.jpg", "b/x/1.jpg", "c/1.jpg")
    inputs = [photos / "a/x", photos / "b/x", photos / "c/1.jpg", photos / "a/x/1.jpg"]
    assert annotate(inputs, out).files == 3
    assert {"a/x/1.jpg", "b/x/1.jpg", "c/1.jpg"} < set(contents(out))


def test_copies_follow_when_the_common_folder_changes(library, out, contents):
    photos = library("a/blank.png", "b/blank.png")
    annotate(photos / "a", out)
    annotate(photos, out)
    assert {name for name in contents(out) if "blank" in name} == {"a/blank.png", "b/blank.png"}


def test_a_later_run_leaves_the_copies_of_other_photos(library, out):
    annotate(library("1.jpg", root="monday"), out)
    first = (out / "1.jpg").read_bytes()
    tuesday = library("blank.jpg", root="tuesday")
    (tuesday / "blank.jpg").rename(tuesday / "1.jpg")
    annotate(tuesday, out)
    assert (out / "1.jpg").read_bytes() == first != (out / "1~2.jpg").read_bytes()


def test_a_moved_library_keeps_its_names(library, out, tmp_path):
    annotate(library("1.jpg"), out)
    assert not annotate((tmp_path / "in").rename(tmp_path / "moved"), out).failures
    assert [path.name for path in out.glob("*.jpg")] == ["1.jpg"]


def test_the_originals_folder_is_refused_through_links_too(library, tmp_path, contents):
    photos = library("1.jpg")
    before = contents(photos)
    (tmp_path / "link").symlink_to(photos)
    for source in photos, photos / "1.jpg":
        for output in photos, tmp_path / "link":
            with pytest.raises(UsageError, match="originals"):
                annotate(source, output)
    assert contents(photos) == before


def test_sidecars_may_go_beside_the_originals(library):
    photos = library("a/1.jpg")
    for _ in range(2):
        assert annotate(photos, photos, formats="xmp", images=False).files == 1
    assert (photos / "a/1.jpg.xmp").exists()


@pytest.mark.parametrize("link", ["soft", "hard", "folder", "from the input"])
def test_no_link_leads_a_copy_onto_an_original(library, out, contents, link):
    photos = library("a/1.jpg")
    original, target = photos / "a/1.jpg", out / "a/1.jpg"
    before = contents(photos)
    (out if link == "folder" else target.parent).mkdir(parents=True)
    if link == "soft":
        target.symlink_to(original)
    elif link == "hard":
        target.hardlink_to(original)
    elif link == "folder":
        target.parent.symlink_to(original.parent)
    else:
        original.symlink_to(original.rename(target))
    assert len(annotate(photos, out).failures) == 1
    assert contents(photos) == before


def test_an_output_inside_the_input_and_links_in_circles_are_not_read(library):
    photos = library("a/1.jpg")
    (photos / "a/loop").symlink_to(photos)
    (photos / "self").symlink_to(photos / "self")
    (photos / "shortcut").symlink_to(photos / "out/a")
    for _ in range(2):
        assert annotate(photos, photos / "out").files == 1


def test_files_of_others_are_not_overwritten(library, out):
    photos = library("1.jpg", "2.jpg")
    out.mkdir()
    (out / "1.jpg").write_text("mine")
    (out / "index.html").write_text("mine")
    with pytest.raises(UsageError, match=r"index\.html was not written by"):
        annotate(photos, out)
    (out / "index.html").rename(out / "home.html")
    summary = annotate(photos, out)
    assert (summary.annotated, len(summary.failures)) == (1, 1)
    assert (out / "1.jpg").read_text() == "mine"


def test_a_corrected_label_stands(library, out, portrait):
    photos = library("1.jpg")
    annotate(photos, out, formats="yolo")
    (out / "1.txt").write_text("corrected")
    assert not annotate(photos, out, formats="yolo").failures
    portrait.transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(photos / "1.jpg")
    assert "edited" in annotate(photos, out, formats="yolo").failures[0]
    assert (out / "1.txt").read_text() == "corrected"


@pytest.mark.slow
def test_a_rerun_does_only_what_is_missing_or_changed(library, out, contents, portrait):
    photos = library("1.jpg", "2.jpg", "3.png")

    def redone(**options):
        summary = annotate(photos, out, **options)
        assert summary.annotated + summary.reused == 3
        return summary.annotated

    assert redone() == 3
    first, times = contents(out), [path.stat().st_mtime_ns for path in sorted(out.glob("[!.]*"))]
    assert redone() == 0
    assert times == [path.stat().st_mtime_ns for path in sorted(out.glob("[!.]*"))]
    (out / "1.jpg").unlink()
    (out / "detections.csv").unlink()
    assert redone() == 1
    assert contents(out) == first
    assert redone(formats="voc,coco") == redone(images=False) == 0
    assert (out / "3.xml").exists()
    portrait.save(photos / "2.jpg", quality=50)
    assert redone() == 1
    for options in {"min_size": 30}, {"threshold": 0.6}, {"preset": "fast"}, {"style": "crop"}:
        assert redone(**options) == 3
    assert not (out / "1.jpg").exists()


@pytest.mark.slow
def test_another_model_redoes_the_work(library, out, tmp_path):
    stock = Path("/usr/share/opencv4/haarcascades/haarcascade_frontalface_alt.xml")
    if not stock.exists():
        pytest.skip("OpenCV's stock cascades are not installed")
    photos, model = library("1.jpg"), Path(shutil.copy(stock, tmp_path))
    assert [annotate(photos, out, model=model).annotated for _ in range(2)] == [1, 0]
    shutil.copy(stock.with_name("haarcascade_frontalface_alt2.xml"), model)
    assert annotate(photos, out, model=model).annotated == 1


def test_broken_files_are_reported_and_the_rest_go_on(library, out, read_boxes, tmp_path):
    photos = library("1.jpg", "2.JPEG", ".hidden/3.jpg")
    (photos / "2.JPEG").rename(photos / "no suffix")
    (photos / "cut.jpg").write_bytes((photos / "1.jpg").read_bytes()[:2000])
    (photos / "notes.txt").write_text("words")
    (photos / "words.mp4").write_text("words")
    (photos / "dangling.png").symlink_to(photos / "gone")
    os.mkfifo(photos / "pipe.jpg")
    summary = annotate([photos, photos / "missing"], out)
    failed = sorted(Path(failure.split(": ")[0]).name for failure in summary.failures)
    assert failed == ["cut.jpg", "dangling.png", "missing", "pipe.jpg", "words.mp4"]
    assert (summary.annotated, summary.passed_over) == (2, 2)
    assert [Path(image).name for image in read_boxes(out)] == ["1.jpg", "no suffix"]


def test_nothing_to_do_is_an_error_that_writes_nothing(tmp_path, out):
    for source, cause in (tmp_path, "no photos"), (tmp_path / "typo", "no such file"):
        with pytest.raises(HaarcadeError, match=cause):
            annotate(source, out)
    assert not out.exists()


def test_a_full_disk_stops_the_run_and_leaves_no_partial_file(library, out, contents, monkeypatch):
    def fill_the_disk(self, path, *args, **options):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    photos = library("1.jpg", "2.jpg")
    with monkeypatch.context() as patch, pytest.raises(HaarcadeError, match="No space"):
        patch.setattr(Image.Image, "save", fill_the_disk)
        annotate(photos, out)
    assert [path.name for path in out.rglob("*") if path.is_file()] == ["ledger.sqlite"]
    assert annotate(photos, out).annotated == 2


def test_a_stop_just_after_a_file_lands_is_recovered(library, out, contents, monkeypatch):
    photos, replace = library("1.jpg"), Path.replace

    def replace_and_stop(self, target):
        replace(self, target)
        raise KeyboardInterrupt

    annotate(photos, out, max_size=30)
    unmarked = contents(out)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", replace_and_stop)
        annotate(photos, out)
    assert (out / "1.jpg").read_bytes() != unmarked["1.jpg"]
    assert not annotate(photos, out, max_size=30).failures
    assert contents(out) == unmarked


def test_two_runs_cannot_share_a_folder(library, out, monkeypatch):
    monkeypatch.setattr("haarcade.annotation.ledger.WAIT_SECONDS", 0)
    photos, refusals = library("1.jpg"), []

    def intrude(summary):
        with pytest.raises(HaarcadeError, match="another run") as refusal:
            annotate(photos, out)
        refusals.append(refusal)

    assert annotate(photos, out, progress=intrude).annotated == 1
    assert refusals


def test_a_newer_ledger_is_refused(library, out):
    photos = library("blank.jpg")
    annotate(photos, out)
    with closing(sqlite3.connect(out / ".haarcade/ledger.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(HaarcadeError, match="newer"):
        annotate(photos, out)


def test_a_second_card_leaves_the_first_ones_copy(library, out, portrait):
    first = library("1.bmp", root="first")
    annotate(first, out)
    copy = (out / "1.bmp").read_bytes()
    second = library("1.bmp", root="second")
    portrait.transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(second / "1.bmp")
    os.utime(second / "1.bmp", ns=((first / "1.bmp").stat().st_mtime_ns,) * 2)
    shutil.rmtree(first)
    assert not annotate(second, out).failures
    assert (out / "1.bmp").read_bytes() == copy != (out / "1~2.bmp").read_bytes()


def test_cards_in_one_reader_are_told_apart_by_the_cameras_date(tmp_path, out, portrait):
    def insert(date, quality):
        exif = Image.Exif()
        exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: date}
        portrait.save(tmp_path / "1.jpg", exif=exif, quality=quality)
        assert not annotate(tmp_path / "1.jpg", out).failures
        return sorted(path.name for path in out.glob("*.jpg"))

    assert insert("2020:01:01 10:00:00", 90) == ["1.jpg"]
    assert insert("2020:01:01 10:00:00", 80) == ["1.jpg"]
    first = (out / "1.jpg").read_bytes()
    assert insert("2020:01:02 10:00:00", 70) == ["1.jpg", "1~2.jpg"]
    assert insert("2020:01:01 10:00:00", 80) == ["1.jpg", "1~2.jpg"]
    assert (out / "1.jpg").read_bytes() == first


def test_a_crop_does_not_replace_another_photos_copy(library, out):
    annotate(library("a-1.jpg", root="monday"), out)
    copy = (out / "a-1.jpg").read_bytes()
    assert "another file" in annotate(library("a.jpg"), out, style="crop").failures[0]
    assert (out / "a-1.jpg").read_bytes() == copy


def test_a_corrected_label_keeps_its_photo_when_a_namesake_comes(library, out):
    photos = library("a.jpg")
    annotate(photos, out, formats="yolo")
    (out / "a.txt").write_text("corrected")
    assert not annotate(library("a.png"), out, formats="yolo", min_size=40).failures
    assert (out / "a.txt").read_text() == "corrected"
    listing = (out / "originals.csv").read_text()
    assert f"./a.txt,{photos / 'a.jpg'}" in listing
    assert f"./a.png.txt,{photos / 'a.png'}" in listing


def test_an_edited_table_is_kept_and_stops_nothing(library, out, read_boxes):
    photos, table = library("1.jpg"), out / "detections.csv"
    annotate(photos, out)
    table.write_text("edited")
    assert "--boxes" in annotate(photos, out).notes[0]
    assert table.read_text() == "edited"
    (note,) = annotate(library("2.jpg"), out).notes
    assert Path(note.rpartition(" ")[2]).read_text() == "edited"
    assert len(read_boxes(out)) == 2


@pytest.mark.parametrize("moment", [1, 3])
@pytest.mark.slow
def test_an_interruption_frees_the_folder_while_its_traceback_lives(library, out, moment):
    photos = library(*(f"blank{number}.png" for number in range(40)))

    def interrupt(summary):
        if summary.finished == moment:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as kept_by_a_notebook:
        annotate(photos, out, progress=interrupt, threads=1)
    assert annotate(photos, out).reused == moment
    assert kept_by_a_notebook.tb


def test_system_folders_are_passed_over(library, out):
    photos = library("blank.png", "@eaDir/blank.png", "$RECYCLE.BIN/blank.png")
    assert annotate(photos, out).files == 1


@pytest.mark.parametrize("damage", ["words", "cut", "record", "table"])
@pytest.mark.slow
def test_a_damaged_ledger_has_a_remedy_that_works(library, out, contents, damage):
    photos, ledger = library("1.jpg"), out / ".haarcade/ledger.sqlite"
    annotate(photos, out, formats="csv,yolo")
    whole = contents(out)
    if damage in ("words", "cut"):
        ledger.write_bytes(b"words" * 100 if damage == "words" else ledger.read_bytes()[:5000])
    else:
        with closing(sqlite3.connect(ledger)) as database, database:
            wrong = {"record": "UPDATE files SET results = '[1'", "table": "DROP TABLE written"}
            database.execute(wrong[damage])
    with pytest.raises(HaarcadeError, match=r"damaged.*delete it"):
        annotate(photos, out, formats="csv,yolo")
    ledger.unlink()
    summary = annotate(photos, out, formats="csv,yolo")
    assert (summary.failures, summary.notes) == ([], [])
    assert contents(out) == whole
