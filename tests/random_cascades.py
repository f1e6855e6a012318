"""Seeded cascades of every kind, their XML, and a slow, obvious scan of them."""

import cv2
import numpy as np

from haarcade.opencv.model import ClassicCascade, ClassicStage, HaarSplit, LbpSplit, Node, Rectangle

KINDS = ["upright", "tilted", "lbp"]


def random_image(rng, width, height):
    """Blobs and noise, with a flat patch for the contrast test to drop."""
    blobs = cv2.resize(rng.uniform(0, 255, (height // 6 + 1, width // 6 + 1)), (width, height))
    image = (blobs + rng.normal(0, 12, blobs.shape)).clip(0, 255).astype(np.uint8)
    image[: height // 3, : width // 3] = 200
    return image


def halved(whole, tilted):
    """Whole weights that cancel, as the stock models have."""
    x, y, w, h, _ = whole
    half = Rectangle(x + w // 2, y + w // 2 * tilted, w // 2, h, 2)
    return [Rectangle(x, y, w // 2 * 2, h, -1), half] if w > 1 else None


def random_split(rng, kind, width, height):
    def up_to(most, least=0):
        return int(rng.integers(least, most + 1))

    if kind == "lbp":
        w, h = up_to(width // 3, 1), up_to(height // 3, 1)
        cell = up_to(width - 3 * w), up_to(height - 3 * h), w, h
        return LbpSplit(cell, rng.integers(-(2**31), 2**31, 8).tolist())
    tilted, rectangles = kind == "tilted" and rng.random() < 0.6, []
    for sign in (-1, 1, 0.3)[: up_to(3, 2)]:
        if tilted:
            w, h = (up_to(min(width, height) // 2, 1) for _ in "wh")
            x, y = up_to(width - w, h), up_to(height - w - h)
        else:
            w, h = up_to(width, 1), up_to(height, 1)
            x, y = up_to(width - w), up_to(height - h)
        rectangles.append(Rectangle(x, y, w, h, sign * 9 / (w * h * (1 + tilted))))
    if rng.random() < 0.5:
        rectangles = halved(rectangles[0], tilted) or rectangles
    bias = sum(r.weight * r.width * r.height * (1 + tilted) for r in rectangles)
    return HaarSplit(rectangles, 3 * bias / (width * height), tilted)


def random_cascade(rng, kind, window, depth=1, stages=5, trees=6):
    def grow(depth):
        children = [
            grow(depth - 1) if depth > 1 and rng.random() < 0.6 else sign * rng.uniform(0.2, 1)
            for sign in rng.permutation([-1, 1]).tolist()
        ]
        return Node(random_split(rng, kind, *window), *children)

    return ClassicCascade(
        window, [ClassicStage(-0.2, [grow(depth) for _ in range(trees)]) for _ in range(stages)]
    )


def to_xml(cascade):
    features = []

    def tree_xml(tree):
        nodes, numbers, leaves = list(tree.walk()), [], []
        for split, *children in nodes:
            for child in children:
                if isinstance(child, Node):
                    numbers.append(nodes.index(child))
                else:
                    numbers.append(-len(leaves))
                    leaves.append(child)
            numbers += [len(features), *(split.codes if cascade.is_lbp else [split.threshold])]
            if cascade.is_lbp:
                features.append(f"<_><rect>{spaced(split.cell)}</rect></_>")
            else:
                rects = "".join(f"<_>{spaced(rectangle)}</_>" for rectangle in split.rectangles)
                features.append(f"<_><rects>{rects}</rects><tilted>{split.tilted:d}</tilted></_>")
        return (
            f"<_><internalNodes>{spaced(numbers)}</internalNodes>"
            f"<leafValues>{spaced(leaves)}</leafValues></_>\n"
        )

    stages = "".join(
        f"<_><stageThreshold>{stage.threshold}</stageThreshold>"
        f"<weakClassifiers>{''.join(map(tree_xml, stage.trees))}</weakClassifiers></_>"
        for stage in cascade.stages
    )
    kind, categories = ("LBP", 256) if cascade.is_lbp else ("HAAR", 0)
    return (
        f'<?xml version="1.0"?>\n<opencv_storage><cascade><stageType>BOOST</stageType>'
        f"<featureType>{kind}</featureType>"
        f"<height>{cascade.window[1]}</height><width>{cascade.window[0]}</width>"
        f"<featureParams><maxCatCount>{categories}</maxCatCount></featureParams>"
        f"<stages>{stages}</stages><features>{''.join(features)}</features>"
        "</cascade></opencv_storage>\n"
    ).encode()


def spaced(values):
    return " ".join(map(str, values))


def slow_scan(cascade, level, step, rows):
    """Return the stages that each window passes, and its last stage's sum."""
    width, height = cascade.window
    sums, squares, tilted = cv2.integral3(level, sqdepth=cv2.CV_64F)
    y, x = np.mgrid[0:rows:step, 0 : level.shape[1] + 1 - width : step]

    def box(plane, left, top, w, h):
        x0, y0 = x + left, y + top
        return plane[y0, x0] - plane[y0, x0 + w] - plane[y0 + h, x0] + plane[y0 + h, x0 + w]

    def diamond(left, top, w, h):
        x0, y0 = x + left, y + top
        ends = tilted[y0, x0] + tilted[y0 + w + h, x0 + w - h]
        return ends - tilted[y0 + h, x0 - h] - tilted[y0 + w, x0 + w]

    inner, area = (1, 1, width - 2, height - 2), (width - 2) * (height - 2)
    spread = area * box(squares, *inner) - box(sums, *inner).astype(float) ** 2
    factor = (1 / np.sqrt(spread.clip(1e-9))).astype(np.float32)
    usable = cascade.is_lbp | (area * factor.astype(float) < 0.1)

    def goes_left(split):
        if isinstance(split, LbpSplit):
            left, top, w, h = split.cell
            centre, code = box(sums, left + w, top + h, w, h), 0
            for column, row in (0, 0), (1, 0), (2, 0), (2, 1), (2, 2), (1, 2), (0, 2), (0, 1):
                code = 2 * code + (box(sums, left + column * w, top + row * h, w, h) >= centre)
            return np.array(split.codes)[code // 32] >> code % 32 & 1
        value = np.float32(0)
        for *place, weight in split.rectangles:
            total = diamond(*place) if split.tilted else box(sums, *place)
            value = value + np.float32(weight) * total.astype(np.float32)
        return value * factor < np.float32(split.threshold)

    def leaf(node):
        if not isinstance(node, Node):
            return float(np.float32(node))
        return np.where(goes_left(node.split), leaf(node.left), leaf(node.right))

    alive, depths = usable.copy(), np.zeros(x.shape, int)
    for stage in cascade.stages:
        total = sum(map(leaf, stage.trees))
        passed = total >= np.float32(stage.threshold) - np.float32(1e-5)
        if stage is cascade.stages[0]:
            for column in range(1, x.shape[1]):
                alive[:, column] &= passed[:, column - 1] | ~alive[:, column - 1]
        alive &= passed
        depths += alive
    return depths, total
