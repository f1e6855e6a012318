"""Time the page of `review` and `label` in Chromium, with 10,000 pictures.

python scripts/benchmark_review.py [--pictures N]
"""

import argparse
import shutil
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

import cv2
from playwright.sync_api import sync_playwright

from haarcade import annotate, web
from haarcade.annotation.corrections import AnnotatedFolder
from haarcade.review.correcting import Correcting
from haarcade.review.intake import take_in
from haarcade.review.label_folder import LabelFolder
from haarcade.review.labelling import Labelling
from haarcade.review.server import build_app

SAMPLE = Path(__file__).parents[1] / "data/astronaut.jpg"
OPEN = "#stage[aria-busy=false] img[src]"
# Timed in the page: from a key, or the search, until it has drawn the result.
TIMED = """async ([key, done]) => {
    const find = selector => document.querySelector(selector);
    const [began, search] = [performance.now(), find("#search")];
    if (key) document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
    else Object.assign(search, {value: search.value ? "" : "1"}).dispatchEvent(new Event("input"));
    while (find("#saving").textContent == "Saving…" || !find(done))
        await new Promise(resolve => setTimeout(resolve));
    await new Promise(requestAnimationFrame);
    return performance.now() - began;
}"""
STEPS = {"next picture": "n", "an edit saved": "b", "checked, and the next": "Enter", "search": ""}
FIRST_TARGET, STEP_TARGET = 2000, 200


def report(name: str, milliseconds: float, target: float) -> None:
    print(f"  {name:<24}{milliseconds:7.0f} ms   (target: under {target:,})")


def measure(browser, workspace) -> None:
    with closing(workspace), web.serving(build_app(workspace), 0, web.new_token()) as address:
        page = browser.new_page()
        began = time.perf_counter()
        page.goto(address)
        page.wait_for_selector(OPEN)
        report("first picture", 1000 * (time.perf_counter() - began), FIRST_TARGET)
        for name, key in STEPS.items():
            times = [page.evaluate(TIMED, [key, OPEN]) for _ in range(11)]
            report(name, statistics.median(times), STEP_TARGET)
        page.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pictures", type=int, default=10_000)
    count = parser.parse_args().pictures
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as driver:
        photos, boxes, out = (Path(scratch, name) for name in ("photos", "boxes.csv", "out"))
        photos.mkdir()
        jpeg = cv2.imencode(".jpg", cv2.imread(str(SAMPLE))[:256, :320])[1].tobytes()
        names = [f"{number:06}.jpg" for number in range(count)]
        for name in names:
            (photos / name).write_bytes(jpeg)
        rows = [f"{name},{x},40,60,60" for name in names for x in (20, 120, 220)]
        boxes.write_text("\n".join(["image,x,y,width,height", *rows[: 3 * count * 9 // 10]]))
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))

        print(f"review, {count:,} pictures")
        annotate(photos, out, boxes=boxes, images=False)
        measure(browser, Correcting(AnnotatedFolder(out)))

        print(f"label, {count:,} pictures, nine tenths of them checked")
        labelled = Path(scratch, "set")
        LabelFolder(labelled).close()
        photos.rename(labelled / "images")
        shutil.copy(boxes, labelled / "labels.csv")
        with closing(LabelFolder(labelled)) as folder:
            take_in(folder, [folder.images], None)
            measure(browser, Labelling(folder))


if __name__ == "__main__":
    main()
