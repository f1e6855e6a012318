"""The page's job in `haarcade label`: drawing boxes on new pictures."""

from collections.abc import Sequence

from haarcade.annotation.corrections import class_name
from haarcade.annotation.findings import Annotation, unmatched
from haarcade.arrays import Pixels
from haarcade.checks import check_flag, check_number
from haarcade.detections import UNNAMED
from haarcade.labels import Box
from haarcade.media.images import image_size, read_image
from haarcade.review.label_folder import Item, LabelFolder, Listed
from haarcade.review.teacher import Teacher
from haarcade.review.workspace import Activity, PageBox, Row, Setup, Sheet

SMALLEST_SIDE = 2


class Labelling:
    def __init__(self, folder: LabelFolder, training_options: Sequence[str] = ()) -> None:
        self._folder = folder
        self.teacher = Teacher(folder, training_options)

    def setup(self) -> Setup:
        classes = self._folder.classes() or [UNNAMED]
        return Setup(job="label", title=self._folder.path.name, classes=classes)

    def rows(self) -> list[Row]:
        return [_row(listed) for listed in self._folder.listing()]

    def sheet(self, number: int) -> Sheet:
        return _sheet(self._folder.item(number))

    def pixels(self, number: int, frame: int, styled: bool) -> Pixels:
        return read_image(self._folder.item(number).path)

    def save(self, number: int, revision: int, boxes: list[PageBox], checked: bool) -> Sheet:
        item = self._folder.item(number)
        size = image_size(item.path)
        # A box that is as it was keeps what the page does not show, such as landmarks.
        known = {box.xywh: box.points for box in item.boxes}
        given = [_checked(box, size) for box in boxes]
        given = [box._replace(points=known.get(box.xywh, {})) for box in given]
        return _sheet(self._folder.save(number, revision, given, checked))

    def activity(self) -> Activity:
        return self.teacher.activity

    def close(self) -> None:
        self.teacher.stop()


def _checked(box: PageBox, size: tuple[int, int]) -> Box:
    for start, side, limit in zip("xy", ("width", "height"), size, strict=True):
        check_number(f"a box's {side}", box.get(side), SMALLEST_SIDE, 2 * max(size))
        check_number(f"a box's {start}", box.get(start), 1 - box[side], limit - 1)
    check_flag("ignored", ignored := box.get("ignored", False))
    label = class_name(box.get("label"))
    return Box(box["x"], box["y"], box["width"], box["height"], label, ignored=ignored)


def _row(listed: Listed) -> Row:
    row = Row(number=listed.number, name=listed.name, state="unchecked", reason=listed.reason)
    if listed.checked:
        row["state"], row["reason"] = "checked", ""
    elif listed.edited:
        row["state"], row["reason"] = "started", "started, but not checked"
    return row


def _sheet(item: Item) -> Sheet:
    candidates, taken = (
        [Annotation(*box[:5], box.score or 1) for box in boxes]
        for boxes in (item.candidates, item.boxes)
    )
    row = _row(item.listed)
    return Sheet(
        row=row,
        revision=item.revision,
        frames=1,
        times=(),
        cuts=(),
        boxes=[
            shown._asdict() | {"ignored": box.ignored}
            for shown, box in zip(taken, item.boxes, strict=True)
        ],
        suggestions=[box._asdict() for box in unmatched(candidates, taken)],
        reasons=[{"text": row["reason"], "box": None, "frame": 0}] if row["reason"] else [],
    )
