"""Draw the tutorial's data: cluttered scenes with warning signs, among signs that are not.

    python scripts/make_tutorial_scenes.py FOLDER

writes FOLDER/train and FOLDER/test (photos and boxes.csv), FOLDER/backgrounds, and FOLDER/sign.png.
"""

import argparse
import csv
import string
from pathlib import Path

import cv2
import numpy as np

from haarcade.arrays import Array

WIDTH, HEIGHT = 400, 300
SIDE = 128
RED, WHITE, BLACK = (40, 35, 200, 255), (245, 245, 245, 255), (20, 20, 20, 255)
TRIANGLE = np.array([[64, 5], [125, 122], [3, 122]])
OUTLINES = {
    "triangle": TRIANGLE,
    "inverted": SIDE - TRIANGLE,
    "diamond": np.array([[64, 2], [126, 64], [64, 126], [2, 64]]),
    "disc": cv2.ellipse2Poly((64, 64), (61, 61), 0, 0, 360, 10),
}


def draw_sign(shape: str = "triangle", marked: bool = True) -> Array:
    """Return a BGRA sign. Only the upright triangle with an exclamation mark is the object."""
    sign = np.zeros((SIDE, SIDE, 4), np.uint8)
    outline = OUTLINES[shape]
    centre = outline.mean(axis=0)
    cv2.fillPoly(sign, [outline.astype(np.int32)], RED, cv2.LINE_AA)
    cv2.fillPoly(sign, [(centre + 0.7 * (outline - centre)).astype(np.int32)], WHITE, cv2.LINE_AA)
    if marked:
        x, y = centre.astype(int).tolist()
        cv2.line(sign, (x, y - 26), (x, y + 1), BLACK, 10, cv2.LINE_AA)
        cv2.circle(sign, (x, y + 18), 6, BLACK, -1, cv2.LINE_AA)
    return sign


def draw_clutter(random: np.random.Generator) -> Array:
    coarse = random.integers(30, 226, (4, 5, 3), np.uint8)
    scene = cv2.resize(coarse, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    for kind in random.integers(4, size=70):
        colour = random.integers(256, size=3).tolist()
        spot, size = random.integers((WIDTH, HEIGHT)), int(random.integers(6, 60))
        corners = (spot + random.integers(-size, size, (3, 2))).astype(np.int32)
        thickness = int(random.integers(1, 6))
        if kind == 0:
            cv2.fillPoly(scene, [corners], colour, cv2.LINE_AA)
        elif kind == 1:
            cv2.polylines(scene, [corners], True, colour, thickness, cv2.LINE_AA)
        elif kind == 2:
            cv2.rectangle(scene, corners[0].tolist(), corners[1].tolist(), colour, -1)
        else:
            word = "".join(random.choice(list(string.ascii_uppercase + "!"), 4))
            font = cv2.FONT_HERSHEY_SIMPLEX
            cv2.putText(scene, word, spot.tolist(), font, size / 40, colour, thickness, cv2.LINE_AA)
    return scene


def paste(scene: Array, sign: Array, cell: Array, random: np.random.Generator) -> list[int]:
    """Lay the sign somewhere in a cell of the scene, turned and lit at random; return its box."""
    side = int(np.exp(random.uniform(np.log(36), np.log(110))))
    turn = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), random.uniform(-10, 10), 0.85)
    turned = cv2.warpAffine(sign, turn, (SIDE, SIDE))
    size = (int(side * random.uniform(0.85, 1.05)), side)
    small = cv2.resize(turned, size, interpolation=cv2.INTER_AREA)
    x, y = (cell[:2] + random.integers(cell[2:] - size)).tolist()
    under, opacity = scene[y : y + size[1], x : x + size[0]], small[..., 3:] / 255
    light = np.linspace(*random.uniform(0.5, 1, 2), size[0])[:, None]
    under[:] = (small[..., :3] * light + under * (1 - opacity)).clip(0, 255)
    left, top, width, height = cv2.boundingRect((opacity > 0.5).astype(np.uint8))
    return [x + left, y + top, width, height]


def draw_scene(objects: int, random: np.random.Generator) -> tuple[Array, list[list[int]]]:
    scene = draw_clutter(random)
    cells = random.permutation([(133 * (n % 3), 150 * (n // 3), 133, 150) for n in range(6)])
    boxes = [paste(scene, draw_sign(), cell, random) for cell in cells[:objects]]
    for cell in cells[objects : objects + 2]:
        shape = str(random.choice(list(OUTLINES)))
        paste(scene, draw_sign(shape, marked=shape != "triangle"), cell, random)
    blurred = cv2.GaussianBlur(scene, (0, 0), random.uniform(0.3, 1.1))
    noise = random.standard_normal((HEIGHT, WIDTH, 1), np.float32) * random.uniform(1, 6)
    return (blurred * np.float32(random.uniform(0.5, 1.1)) + noise).clip(0, 255).astype("u1"), boxes


def write_scenes(folder: Path, count: int, seed: int, most_objects: int = 3) -> None:
    folder.mkdir(parents=True)
    rows: list[list[object]] = [["image", "x", "y", "width", "height"]]
    for index in range(count):
        random = np.random.default_rng([seed, index])
        scene, boxes = draw_scene(int(random.integers(most_objects + 1)), random)
        name = f"{index:03}.jpg"
        (folder / name).write_bytes(cv2.imencode(".jpg", scene)[1].tobytes())
        rows += [[name, *box] for box in boxes] or [[name, "", "", "", ""]]
    if most_objects:
        with (folder / "boxes.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="a new folder")
    folder = parser.parse_args().folder
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        parser.error(f"{folder} exists; name a new folder")
    write_scenes(folder / "train", 200, seed=1)
    write_scenes(folder / "test", 200, seed=2)
    write_scenes(folder / "backgrounds", 100, seed=3, most_objects=0)
    (folder / "sign.png").write_bytes(cv2.imencode(".png", draw_sign())[1].tobytes())


if __name__ == "__main__":
    main()
