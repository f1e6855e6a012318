"""A folder of redacted copies can be shared whole, whatever commands came before."""

import random
import shutil
from contextlib import suppress

import pytest
from PIL import Image

from haarcade import annotate
from haarcade.annotation.corrections import AnnotatedFolder
from haarcade.errors import HaarcadeError, UsageError

ALL = "csv,jsonl,coco,yolo,voc,xmp"
PICTURES = ".jpg", ".png", ".tif"


def naming(text, folder):
    """The files under a folder, hidden ones too, that hold the text."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path.name for path in files if text.encode() in path.read_bytes()]


@pytest.mark.parametrize("options", [{}, {"style": "crop"}, {"images": False}])
@pytest.mark.parametrize("ledger", ["kept", "deleted"])
def test_a_run_that_forgets_the_style_is_refused(library, out, contents, options, ledger):
    photos = library("1.jpg")
    annotate(photos, out, style="mask")
    before = contents(out)
    if ledger == "deleted":
        shutil.rmtree(out / ".haarcade")
    for output in out, out / "inside":
        with pytest.raises(UsageError, match="holds a redaction"):
            annotate(photos, output, **options)
    assert not annotate(photos, out, style="mask").failures
    assert contents(out) == before


def test_nothing_names_the_originals_place(library, out):
    photos = library("1.jpg", "2.tif", root="confidential")
    (photos / "broken.jpg").write_text("words")
    annotate([photos, photos / "missing.jpg"], out, formats=ALL)
    (out / "detections.csv").write_text(f"{photos} edited")
    annotate(photos / "1.jpg", out, formats=ALL, min_size=40)
    (out / "1.xml").write_text(f"{photos} edited")
    assert naming("confidential", out)
    summary = annotate([photos, photos / "missing.jpg"], out, style="blur", formats=ALL)
    assert len(summary.failures) == len(summary.notes) == 2
    assert naming("confidential", out) == []
    assert AnnotatedFolder(out).by_risk()[0].path.startswith(str(photos))


def test_there_is_no_second_picture_to_paint_over(library, out, portrait):
    photos = library("2.tif")
    portrait.resize((1280, 960)).save(photos / "1.jpg")
    annotate(photos, out, min_size=100)
    assert len(list(out.glob("index_files/*/*"))) == 2
    annotate(photos, out, style="mask", min_size=100)
    assert sorted(path.name for path in out.rglob("*") if path.suffix in PICTURES) == [
        "1.jpg",
        "2.tif",
    ]


def test_redacting_without_images_removes_bare_copies(library, out):
    photos = library("1.jpg")
    annotate(photos, out)
    annotate(photos, out, style="blur", images=False)
    assert not (out / "1.jpg").exists()


@pytest.mark.parametrize("first", [{}, {"style": "mask", "threshold": 1}])
@pytest.mark.parametrize("fate", ["left out", "gone", "damaged", "edited"])
def test_a_copy_that_cannot_be_made_again_stops_a_redaction(library, out, contents, first, fate):
    photos = library("1.jpg", "2.jpg")
    annotate(photos, out, **first)
    if fate == "gone":
        (photos / "2.jpg").unlink()
    elif fate == "damaged":
        (photos / "2.jpg").write_bytes((photos / "2.jpg").read_bytes()[:2000])
    elif fate == "edited":
        Image.new("RGB", (9, 9)).save(out / "2.jpg")
    before = contents(out)
    with pytest.raises(UsageError, match=r"2\.jpg .* from an earlier run"):
        annotate(photos / "1.jpg" if fate == "left out" else photos, out, style="mask")
    assert contents(out) == before
    assert len(AnnotatedFolder(out)) == 2


def test_card_after_card_goes_into_one_folder(library, out):
    annotate(library("1.jpg", root="first"), out, style="mask")
    shutil.rmtree(out.with_name("first"))
    assert not annotate(library("2.jpg", root="second"), out, style="mask").notes
    assert sorted(path.name for path in out.glob("*.jpg")) == ["1.jpg", "2.jpg"]


def test_originals_and_other_runs_inside_are_refused_and_strangers_named(library, out, portrait):
    photos = library("blank.png")
    with pytest.raises(UsageError, match="holds originals"):
        annotate(library("blank.png", root="out/originals"), out, style="mask")
    assert "originals/blank.png" in annotate(photos, out, style="mask").notes[0]
    annotate(photos, out.with_name("other") / "boxes")
    with pytest.raises(UsageError, match="another run"):
        annotate(photos, out.with_name("other"), style="mask")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_any_sequence_of_commands(library, out, scripted, is_masked, contents, seed):
    """From the start of a redaction on, no picture is bare, and none is lost for good."""
    chance, box = random.Random(seed), (16, 12, 24, 24)
    scripted([*box, 100])
    names = ["blank.jpg", "blank.png", "a/blank.tif", "a/blank2.jpg"]
    photos, lost, strong = library(*names, root="confidential"), set(), False

    def run():
        nonlocal strong
        style = chance.choice(["box", "crop", "mask", "mask"])
        is_weak, stop = not strong and chance.random() < 0.4, chance.choice([None, None, 0, 1, 2])

        def progress(summary):
            nonlocal strong
            strong = strong or (style == "mask" and images and not is_weak)
            if summary.finished == stop:
                raise KeyboardInterrupt

        images, inputs = chance.random() < 0.7, chance.choice([photos, photos, photos / "a"])
        output = out / "inside" if chance.random() < 0.1 else out
        options = {"images": images, "formats": chance.sample(ALL.split(",")[:-1], 2)}
        if style == "mask" and output != out:
            return
        with suppress(HaarcadeError, KeyboardInterrupt):
            annotate(
                inputs,
                output,
                style=style,
                threshold=1 if is_weak else None,
                progress=progress,
                **options,
            )

    for _ in range(14):
        action, name = chance.random(), chance.choice(names)
        if action < 0.08:
            (photos / name).write_text("damaged")
            lost.add(name)
        elif action < 0.14:
            (photos / name).unlink(missing_ok=True)
            lost.add(name)
        elif action < 0.3:
            library(name, root="confidential")
            lost.discard(name)
        else:
            before, originals = contents(out), contents(photos)
            run()
            assert contents(photos) == originals
            assert all(contents(out).get(name) == before[name] for name in lost & set(before))
        if strong:
            assert all(is_masked(path, box) for path in out.rglob("*") if path.suffix in PICTURES)
            assert naming("confidential", out) == []
