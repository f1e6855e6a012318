import shutil
from types import SimpleNamespace

import pytest

from haarcade import annotate
from haarcade.annotation.findings import Entry, Findings
from haarcade.annotation.gallery import write_gallery
from haarcade.annotation.settings import Settings
from haarcade.annotation.sources import Source
from haarcade.annotation.tables import Run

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
    annotate(photos, out, images=images)
    page = open_gallery(browser, out)
    assert names(page) == [HOSTILE, "a/1.jpg", "blank.jpg", "broken.jpg"]
    page.wait_for_function("[...document.images].filter(image => image.naturalWidth).length == 3")
    assert page.locator("rect").count() == (0 if images else 2)
    assert page.title() == "Haarcade results"
    assert page.locator("#warning").is_hidden()
    page.click("#none")
    assert names(page) == ["blank.jpg"]
    page.click("#failed")
    assert "not an image" in page.inner_text("main")
    page.click("#all")
    page.fill("#search", "A/1")
    assert names(page) == ["a/1.jpg"]


@pytest.mark.parametrize("images", [True, False])
def test_a_redacted_gallery_leads_to_no_original(browser, library, out, images):
    annotate(library("1.png"), out, style="blur", images=images, rotate=False)
    page = open_gallery(browser, out)
    links = page.evaluate("[...document.querySelectorAll('a, img')].map(e => e.href || e.src)")
    assert len(links) == (2 if images else 0)
    assert all(link.startswith(out.as_uri()) for link in links)
    assert page.locator("#warning").is_visible()


def test_ten_thousand_photos_are_shown_a_page_at_a_time(browser, tmp_path):
    entries = [
        Entry(
            Source(f"/{n}.jpg", f"{n}.jpg"),
            Findings(9, 9, 1, [[[1, 1, 5, 5, 0.6]]], None, n % 5000 == 1, pictures=(f"{n}.jpg",)),
        )
        for n in range(10_000)
    ]
    settings = Settings("face", "", "default", 24, 0.5, False, False, "box", True)
    with (tmp_path / "index.html").open("w", encoding="utf-8") as file:
        write_gallery(file, Run(SimpleNamespace(entries=lambda: entries), settings, "face"))
    page = open_gallery(browser, tmp_path)
    page.click("#next")
    assert names(page) == [f"{n}.jpg" for n in range(120, 240)]
    page.click("#doubtful")
    assert names(page) == ["1.jpg", "5001.jpg"]
