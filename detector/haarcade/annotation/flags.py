"""Saying where, when and why a person should look at a file."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from haarcade.annotation.findings import Annotation, Entry, Findings, Flag, unmatched
from haarcade.annotation.tracks import FEW_SIGHTINGS, LEAD, shot_around, stretches
from haarcade.annotation.tuning import TUNING, Tuning
from haarcade.labels.shapes import around

MOST_FLAGS, REASONS_A_LINE = 20, 3
NOTICED_GAP = 0.5
"""Seconds."""
# The risk of what no score speaks for. A suspended correction comes before all else.
EMPTY_RISK, TRACK_RISK, CHANGED_RISK = 0.5, 0.5, 100


def flags_of(entry: Entry, tuning: Tuning = TUNING) -> list[Flag]:
    """The riskiest first. None at all, unless together they make the file worth a look."""
    findings, correction = entry.findings, entry.correction
    if findings is None:
        return []
    if correction and entry.is_corrected:
        new = unmatched(entry.found, [*correction.boxes, *correction.seen])
        # Of a video, one box for each track.
        new = list(
            {box.track or -row: box for row, box in enumerate(new) if not box.faint}.values()
        )
        flags = [_at(box, f"a {box.label} found since it was corrected", 1) for box in new]
    else:
        flags = list(_doubts(findings, tuning))
        if correction:
            reason = "the original has changed, so of its correction only added boxes count"
            flags.append(Flag(reason, CHANGED_RISK))
        if findings.boxes and sum(flag.risk for flag in flags) < tuning.flagged_risk:
            flags = []
    if findings.note:
        flags.append(Flag(findings.note, 1))
    return sorted(flags, key=lambda flag: -flag.risk)[:MOST_FLAGS]


def describe(flag: Flag, findings: Findings) -> str:
    """Such as "at 0:03.2, top left (x 40, y 12): a possible face, scoring 0.08"."""
    parts = []
    if findings.times and flag.box:
        minutes, seconds = divmod(round(findings.times[flag.frame] - findings.times[0], 1), 60)
        parts.append(f"at {minutes:.0f}:{seconds:04.1f}")
    elif findings.frames > 1 and flag.box:
        parts.append(f"page {flag.frame + 1}")
    if flag.box:
        x, y, width, height = flag.box
        x, y = x + width / 2, y + height / 2
        across, down = findings.size_of(flag.frame)
        row = ("top", "", "bottom")[min(max(int(3 * y / down), 0), 2)]
        column = ("left", "", "right")[min(max(int(3 * x / across), 0), 2)]
        parts.append(f"{f'{row} {column}'.strip() or 'middle'} (x {x:.0f}, y {y:.0f})")
    return ": ".join(filter(None, [", ".join(parts), flag.reason]))


def reasons_of(entry: Entry) -> list[str]:
    findings = entry.findings
    return [describe(flag, findings) for flag in entry.flags] if findings else []


def review_line(entry: Entry) -> str:
    reasons = reasons_of(entry)
    more = [f"and {len(reasons) - REASONS_A_LINE} more"] if len(reasons) > REASONS_A_LINE else []
    return f"{entry.name}: {'; '.join([*reasons[:REASONS_A_LINE], *more])}"


def _doubts(findings: Findings, tuning: Tuning) -> Iterator[Flag]:
    if not findings.boxes:
        yield Flag("nothing found", EMPTY_RISK)
    for box in unmatched(findings.near_misses, findings.boxes):
        risk = tuning.near_miss_risk * _odds(box.score) / _odds(findings.threshold)
        yield _at(box, f"a possible {box.label}, scoring {box.score:.2f}", risk)
    if findings.times:
        for stretch in stretches(findings.boxes, findings):
            yield from _breaks(stretch, findings)
        return
    if hard := [
        box
        for box in findings.boxes
        if box.height < tuning.small_face or box.score < findings.threshold
    ]:
        corners = [box[:2] for box in hard] + [(b.x + b.width, b.y + b.height) for b in hard]
        reason = f"{len(hard)} small or faint ones found, so others may have been missed"
        yield Flag(reason, tuning.small_face_risk * len(hard), around(corners), hard[0].frame)


def _breaks(stretch: Sequence[Annotation], findings: Findings) -> Iterator[Flag]:
    """Where a track has a gap, or begins or ends with no cut or edge to explain it."""
    if len(stretch) < FEW_SIGHTINGS:
        return
    times, first, last = findings.times, stretch[0], stretch[-1]
    for before, after in pairwise(stretch):
        gap = times[after.frame] - times[before.frame]
        if gap > NOTICED_GAP and after.frame > before.frame + 1:
            yield _at(before, f"track {before.track} goes unseen for {gap:.1f} s", TRACK_RISK)
    shot = shot_around(first.frame, findings)
    for box, end, verb in (first, shot[0], "appears"), (last, shot[-1], "vanishes"):
        room = (
            box.x,
            box.y,
            findings.width - box.x - box.width,
            findings.height - box.y - box.height,
        )
        if abs(times[box.frame] - times[end]) > LEAD and min(room) > box.width / 4:
            yield _at(box, f"track {box.track} {verb} in the middle of a shot", TRACK_RISK)


def _odds(score: float) -> float:
    return max(score, 1e-7) / max(1 - score, 1e-7)


def _at(box: Annotation, reason: str, risk: float) -> Flag:
    return Flag(reason, risk, box[:4], box.frame)
