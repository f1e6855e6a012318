"""Finding objects that lie sideways or upside down.

A quick search of three quarter turns proposes, and the real one judges each proposal in a small
upright close-up. The model's own tolerance of tilt covers the angles between the turns.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

import cv2
import numpy as np

from haarcade.arrays import Pixels
from haarcade.boxes import areas, iou, share_of_larger, suppress
from haarcade.detections import Detections, scale_odds
from haarcade.engine import SIZE_TOLERANCE, Engine, Query, find_in_batches
from haarcade.poses import Pose, cut_out, halved, map_from, poses_of

# Turned objects are sought from this many times the least size, in an image shrunk to suit.
LEAST_SIZE_FACTOR = 1.5
PROPOSED_HEIGHT = 24
PROPOSAL_THRESHOLD = 0.25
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


class _Proposal(NamedTuple):
    search: int
    pose: Pose


def find_at_any_angle(engine: Engine, searches: Sequence[tuple[Pixels, Query]]) -> list[Detections]:
    lenient = [
        (image, query._replace(threshold=min(query.threshold, PROPOSAL_THRESHOLD)))
        for image, query in searches
    ]
    upright = find_in_batches(engine, lenient)
    turned = iter(find_in_batches(engine, (turn for each in searches for turn in _turns(*each))))
    views, proposals = [], []
    for number, ((image, query), candidates) in enumerate(zip(searches, upright, strict=True)):
        sure = candidates.scores >= query.threshold
        views.append([candidates[sure]])
        poses = [pose for pose in poses_of(candidates[~sure]) if abs(pose.tilt) > LEAST_TILT]
        for quarters in 1, 2, 3:
            poses += _turned_back(next(turned), quarters, image, views[number][0])
        proposals += [_Proposal(number, pose) for pose in poses]
    close_ups = (_close_up(*searches[number], pose) for number, pose in proposals)
    for (number, pose), found in zip(proposals, find_in_batches(engine, close_ups), strict=True):
        if len(found):
            views[number].append(_confirmed(found, *searches[number], pose))
    return list(map(_merged, views))


def _turns(image: Pixels, query: Query) -> Iterator[tuple[Pixels, Query]]:
    least = min(LEAST_SIZE_FACTOR * query.min_size, query.max_size or math.inf)
    shrink = max(least / PROPOSED_HEIGHT, 1)
    if shrink > 1:
        size = math.ceil(image.shape[1] / shrink), math.ceil(len(image) / shrink)
        image = cast(Pixels, cv2.resize(halved(image, shrink)[0], size))
    most = query.max_size and query.max_size / shrink
    quick = Query(
        "fast", least / shrink, most, PROPOSAL_THRESHOLD, query.threads, None, query.is_rgb
    )
    quarter = cast(Pixels, cv2.rotate(image, cv2.ROTATE_90_COUNTERCLOCKWISE))
    yield quarter, quick
    for start in image, quarter:  # Half turns are the quickest.
        yield cast(Pixels, cv2.rotate(start, cv2.ROTATE_180)), quick


def _turned_back(
    proposed: Detections, quarters: int, image: Pixels, upright: Detections
) -> Iterator[Pose]:
    if not len(proposed):
        return
    assert proposed.image_size
    height, width = image.shape[:2]
    sides = (height, width) if quarters % 2 else (width, height)
    whole = Pose(width / 2, height / 2, *sides, quarters * math.pi / 2)
    back, shrink = map_from(whole, proposed.image_size), sides[1] / proposed.image_size[1]
    # An upright object also looks a little like a turned one.
    same = share_of_larger(proposed.transformed(back).boxes, upright.boxes) > SAME_OBJECT
    beaten = (same & (upright.scores >= proposed.scores[:, None])).any(axis=1)
    for pose in poses_of(proposed[np.flatnonzero(~beaten)]):
        x, y = (back @ (pose.x, pose.y, 1)).tolist()
        x, y = min(max(x, 0), width), min(max(y, 0), height)
        yield Pose(x, y, shrink * pose.width, shrink * pose.height, pose.tilt + whole.tilt)


def _surroundings(pose: Pose) -> Pose:
    span = CLOSE_UP_SPAN * max(pose.width, pose.height)
    return pose._replace(width=span, height=span)


def _close_up(image: Pixels, query: Query, pose: Pose) -> tuple[Pixels, Query]:
    height = min(max(pose.height, CLOSE_UP_HEIGHTS[0]), CLOSE_UP_HEIGHTS[1])
    around = _surroundings(pose)
    side = round(around.width * height / pose.height)
    return cut_out(image, around, (side, side)), query._replace(
        min_size=height / CLOSE_UP_SIZE_RATIO,
        max_size=height * CLOSE_UP_SIZE_RATIO,
        threshold=scale_odds(query.threshold, TURNED_ODDS),
        area=image.shape[0] * image.shape[1] * (side / around.width) ** 2,
    )


def _confirmed(found: Detections, image: Pixels, query: Query, pose: Pose) -> Detections:
    """What the search of its close-up makes of a proposal: one detection, or none."""
    assert found.image_size
    around, side = _surroundings(pose), found.image_size[0]
    box = np.array([pose.width, pose.height]) * side / around.width
    central = iou(found.boxes, np.r_[(side - box) / 2, box][None])[:, 0] > SAME_OBJECT
    heights = found.boxes[:, 3] * around.width / side
    wanted = central & (heights <= (query.max_size or math.inf) * SIZE_TOLERANCE)
    found = found[np.flatnonzero(wanted)[:1]].transformed(map_from(around, (side, side)))
    large = areas(found.boxes).sum().item() / (LARGE_SHARE * image.shape[0] * image.shape[1])
    found.scores = scale_odds(found.scores, 1 / (TURNED_ODDS * (1 + large**2)))
    return found[found.scores >= query.threshold]


def _merged(views: list[Detections]) -> Detections:
    if not any(views[1:]):
        return views[0]
    found, view_of = Detections.join(views), np.repeat(range(len(views)), list(map(len, views)))
    order = np.argsort(-found.scores, kind="stable")
    return found[order[suppress(found.boxes[order], share_of_larger, SAME_OBJECT, view_of[order])]]
