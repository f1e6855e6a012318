import shutil
import unicodedata

import pytest
from PIL import ExifTags, Image

from clips import make_clip
from haarcade import annotate
from haarcade.annotation.findings import Annotation, Entry, Findings, Flag
from haarcade.annotation.gallery import write_gallery
from haarcade.annotation.settings import Search, Settings, Style
from haarcade.media.images import read_image

pytestmark = pytest.mark.slow

HOSTILE = "<img src=x onerror=document.title='x'><!--<script>#%41?.png"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


def open_gallery(browser, folder):
    page = browser.new_context(offline=True).new_page()
    page.goto((folder / "index.html").as_uri())
    return page


def names(page):
    return page.locator("figure b").all_text_contents()


@pytest.mark.parametrize("images", [True, False])
def test_the_gallery_shows_and_filters(browser, library, out, images):
    photos = library("a/1.jpg", "blank.jpg", HOSTILE)
    (photos / "broken.jpg").write_text("words")
    summary = annotate(photos, out, images=images)
    page = open_gallery(browser, out)
    assert names(page) == [HOSTILE, "a/1.jpg", "blank.jpg", "broken.jpg"]
    page.wait_for_function("[...document.images].filter(image => image.naturalWidth).length == 3")
    assert page.locator("rect").count() == (0 if images else 2)
    assert page.inner_text("#totals") == f"{summary.detections} detections in 4 files."
    assert page.inner_text("#found") == "Found 2"
    assert page.title() == "Haarcade results"
    assert page.locator("#warning").is_hidden()
    page.click("#none")
    assert names(page) == ["blank.jpg"]
    page.reload()
    assert names(page) == ["blank.jpg"]
    page.click("#failed")
    assert "not an image" in page.inner_text("main")
    page.click("#all")
    page.fill("#search", "A/1")
    assert names(page) == ["a/1.jpg"]


def test_names_are_found_in_either_unicode_form(browser, library, out):
    composed, decomposed = (unicodedata.normalize(form, "é") for form in ("NFC", "NFD"))
    annotate(library(f"blank{composed}1.png", f"blank{decomposed}2.png", "blank3.png"), out)
    page = open_gallery(browser, out)
    for letter in composed, decomposed:
        page.fill("#search", letter)
        assert len(names(page)) == 2


@pytest.mark.parametrize("options", [{}, {"images": False}, {"style": "crop"}])
def test_every_format_opens_large_and_upright(browser, library, out, portrait, options):
    photos = library("1.jpg", "2.tif", "3.ppm", "4.bmp", "5.avif")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    for name in "6.webp", "7.jpg", "8.png":
        portrait.rotate(90, expand=True).save(photos / name, exif=exif)
    make_clip(photos / "9.mp4", [read_image(photos / "1.jpg")] * 2)
    annotate(photos, out, **options)
    page = open_gallery(browser, out)
    page.click("figure button")
    for name in names(page):
        assert page.inner_text("dialog h1") == name
        shown = page.locator("dialog :is(img, video)")
        size = "e => [e.naturalWidth ?? e.videoWidth, e.naturalHeight ?? e.videoHeight]"
        page.wait_for_function(f"({size})(document.querySelector('dialog :is(img, video)'))[0]")
        assert shown.evaluate(size) == [256, 192]
        assert shown.bounding_box()["width"] > 1000
        is_drawn = not options and name[0] not in "23"
        assert page.locator("dialog rect:not(.flag)").count() == (0 if is_drawn else 1)
        page.keyboard.press("ArrowRight")


@pytest.mark.parametrize("images", [True, False])
def test_a_redacted_gallery_shows_the_copies_alone(browser, library, out, images):
    annotate(library("1.png"), out, style="blur", images=images)
    page = open_gallery(browser, out)
    page.click("figure button")
    links = page.evaluate("[...document.querySelectorAll('a, img')].map(e => e.href || e.src)")
    assert set(links) == ({(out / "1.png").as_uri()} if images else set())
    assert page.locator("#warning").is_visible()


def test_ten_thousand_photos_are_shown_a_page_at_a_time(browser, tmp_path):
    findings = Findings(9, 9, 1, "JPEG", [Annotation(1, 1, 5, 5, "face")])
    entries = [Entry(n, f"/{n}.jpg", f"{n}.jpg", findings=findings) for n in range(10_000)]
    entries[1].flags = entries[5001].flags = [Flag("a reason", 1)]
    settings = Settings(Search(), Style(), True, (), ("face",), ())
    with (tmp_path / "index.html").open("w", encoding="utf-8") as file:
        write_gallery(file, entries, settings)
    page = open_gallery(browser, tmp_path)
    page.click("#next")
    assert names(page) == [f"{n}.jpg" for n in range(120, 240)]
    page.click("#doubtful")
    assert names(page) == ["1.jpg", "5001.jpg"]
    assert "a reason" in page.inner_text("main")
