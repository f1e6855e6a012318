"""Finding objects that lie sideways or upside down.

A quick search of three quarter turns proposes, and the real one judges each proposal in a small
upright close-up. The model's own tolerance of tilt covers the angles between the turns.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import cast

import cv2
import numpy as np

from haarcade.arrays import Pixels
from haarcade.boxes import areas, iou, share_of_larger, suppress
from haarcade.detections import Detections, scale_odds
from haarcade.engine import SIZE_TOLERANCE, Query
from haarcade.poses import Pose, cut_out, halved, map_from, poses_of
from haarcade.threads import map_threads

Find = Callable[[Pixels, Query], Detections]

# Turned objects are sought from this many times the least size, in an image shrunk to suit.
LEAST_SIZE_FACTOR = 1.5
PROPOSED_HEIGHT = 24
PROPOSAL_THRESHOLD = 0.1
# An upright near miss that leans by more than this gets a close-up too.
LEAST_TILT = math.radians(15)
# A close-up shows its object within these heights, and spans this many of its longer side.
CLOSE_UP_HEIGHTS = 48, 96
CLOSE_UP_SPAN = 2
CLOSE_UP_SIZE_RATIO = 1.4
# Scores are calibrated for one upright search. Most objects are upright, and more searches bring
# more false alarms, so a turned one needs this many times the odds.
TURNED_ODDS = 3
# A false box does harm by its area, and a blurred whole scene can pass for a face. At this share of
# the image the odds needed double, and beyond it they grow with its square.
LARGE_SHARE = 0.15
# Boxes from different turns that share this much of the larger one are the same object.
SAME_OBJECT = 0.3

_QUARTER_TURNS = cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_CLOCKWISE


def find_at_any_angle(find: Find, image: Pixels, query: Query) -> Detections:
    candidates = find(image, query._replace(threshold=min(query.threshold, PROPOSAL_THRESHOLD)))
    sure = candidates.scores >= query.threshold
    upright = candidates[sure]
    leaning = [pose for pose in poses_of(candidates[~sure]) if abs(pose.tilt) > LEAST_TILT]
    poses = [*leaning, *_proposals(find, image, query, upright)]
    views = [upright, *map_threads(partial(_confirm, find, image, query), poses, query.threads)]
    found, view_of = Detections.join(views), np.repeat(range(len(views)), list(map(len, views)))
    order = np.argsort(-found.scores, kind="stable")
    return found[order[suppress(found.boxes[order], share_of_larger, SAME_OBJECT, view_of[order])]]


def _proposals(find: Find, image: Pixels, query: Query, upright: Detections) -> Iterator[Pose]:
    least = min(LEAST_SIZE_FACTOR * query.min_size, query.max_size or math.inf)
    shrink = max(least / PROPOSED_HEIGHT, 1)
    height, width = image.shape[:2]
    size = math.ceil(width / shrink), math.ceil(height / shrink)
    small = cv2.resize(halved(image, shrink)[0], size)
    most = query.max_size and query.max_size / shrink
    quick = Query("fast", least / shrink, most, PROPOSAL_THRESHOLD, query.threads)
    for quarters, turn in enumerate(_QUARTER_TURNS, 1):
        turned = cast(Pixels, cv2.rotate(small, turn))
        proposed = find(turned, quick)
        if not len(proposed):
            continue
        sides = (height, width) if quarters % 2 else (width, height)
        whole = Pose(width / 2, height / 2, *sides, quarters * math.pi / 2)
        back = map_from(whole, (turned.shape[1], turned.shape[0]))
        # An upright object also looks a little like a turned one.
        same = share_of_larger(proposed.transformed(back).boxes, upright.boxes) > SAME_OBJECT
        beaten = (same & (upright.scores >= proposed.scores[:, None])).any(axis=1)
        for pose in poses_of(proposed[np.flatnonzero(~beaten)]):
            x, y = (back @ (pose.x, pose.y, 1)).tolist()
            x, y = min(max(x, 0), width), min(max(y, 0), height)
            yield Pose(x, y, shrink * pose.width, shrink * pose.height, pose.tilt + whole.tilt)


def _confirm(find: Find, image: Pixels, query: Query, pose: Pose) -> Detections:
    """What the real search makes of a proposal: one detection, or none."""
    span = CLOSE_UP_SPAN * max(pose.width, pose.height)
    height = min(max(pose.height, CLOSE_UP_HEIGHTS[0]), CLOSE_UP_HEIGHTS[1])
    side = round(span * height / pose.height)
    around = pose._replace(width=span, height=span)
    sizes = height / CLOSE_UP_SIZE_RATIO, height * CLOSE_UP_SIZE_RATIO
    whole = image.shape[0] * image.shape[1] * (side / span) ** 2
    close = Query(query.preset, *sizes, scale_odds(query.threshold, TURNED_ODDS), 1, whole)
    found = find(cut_out(image, around, (side, side)), close)
    if not len(found):
        return found
    box = np.array([pose.width, pose.height]) * side / span
    central = iou(found.boxes, np.r_[(side - box) / 2, box][None])[:, 0] > SAME_OBJECT
    heights = found.boxes[:, 3] * span / side
    wanted = central & (heights <= (query.max_size or math.inf) * SIZE_TOLERANCE)
    found = found[np.flatnonzero(wanted)[:1]].transformed(map_from(around, (side, side)))
    large = areas(found.boxes).sum().item() / (LARGE_SHARE * image.shape[0] * image.shape[1])
    found.scores = scale_odds(found.scores, 1 / (TURNED_ODDS * (1 + large**2)))
    return found[found.scores >= query.threshold]
