"""Saving a round's state, with a record of the data and settings that led to it."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from haarcade.errors import HaarcadeError
from haarcade.files import atomic_path
from haarcade.threads import map_threads
from haarcade_training.datasets.photo import Photo
from haarcade_training.rounds import Rectangle, Round, Snapshot, Trainer

FORMAT_VERSION = 2
_STATE = "state."
_FIRST_NAME, _FIRST_NAME_AT = b"record.npy", 30
"""Every checkpoint starts with this member, whose name follows a zip file's first header."""


class PhotoRecord(NamedTuple):
    name: str
    digest: str
    """Of its grey pixels, boxes and points."""
    side: str
    colour: str | None = None
    """A digest of its colour pixels. Format 1 has none, nor the next."""
    classes: str | None = None
    """A digest of its boxes' classes."""


@dataclass(frozen=True)
class Inputs:
    """All that decides the model. The number of threads does not."""

    settings: dict[str, Any]
    photos: list[PhotoRecord]
    point_names: list[str] | None = None
    """Format 1 has none."""

    @classmethod
    def of(
        cls,
        trainer: Trainer,
        training: Sequence[Photo],
        held_out: Sequence[Photo],
        digests: Mapping[Photo, str],
        colour_digests: Mapping[Photo, str],
    ) -> "Inputs":
        photos = [
            PhotoRecord(
                photo.name,
                _with_boxes(digests[photo], photo),
                side,
                colour_digests.get(photo, ""),
                "" if photo.labels is None else _digest(ascii(photo.labels.tolist()).encode()),
            )
            for side, group in (("training", training), ("held out", held_out))
            for photo in group
        ]
        point_names = next((photo.point_names for photo in training if photo.point_names), ())
        return cls(settings_of(trainer), photos, list(point_names))

    def changes_since(self, earlier: "Inputs", defaults: Mapping[str, Any]) -> list[str]:
        """A setting that the earlier release lacked counts as having had its default."""
        was = {**defaults, **earlier.settings}
        changes = [
            f"{name} was {was.get(name)} and is now {value}"
            for name, value in self.settings.items()
            if value != was.get(name)
        ]
        if earlier.point_names not in (None, self.point_names):
            changes.append(f"the points were {earlier.point_names} and are now {self.point_names}")
        photos = self.photos
        if earlier.point_names is None:
            photos = [photo._replace(colour=None, classes=None) for photo in photos]
        before, now = (
            Counter(photo._replace(side="") for photo in each) for each in (earlier.photos, photos)
        )
        gone, new = ({photo.name for photo in extra} for extra in (before - now, now - before))
        for verb, names in (
            ("added", new - gone),
            ("removed", gone - new),
            ("changed", new & gone),
        ):
            if names:
                more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
                changes.append(f"images or labels {verb}: {', '.join(sorted(names)[:3])}{more}")
        if not changes and photos != earlier.photos:
            changes.append("the images come in another order, or others are held out")
        return changes


def settings_of(trainer: Trainer) -> dict[str, Any]:
    """Each value as JSON keeps it. Those of a nested record are named like `recipe.front.trees`."""
    return dict(json.loads(json.dumps(dict(_leaves("", trainer)), default=_plain)))


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if is_dataclass(value):
        parts = {field.name: getattr(value, field.name) for field in fields(value)}
    elif hasattr(value, "_asdict") or isinstance(value, Mapping):
        parts = dict(value) if isinstance(value, Mapping) else value._asdict()
    elif isinstance(value, tuple | list) and any(map(_is_record, value)):
        # The count makes a shorter list a change too.
        parts = {"count": len(value), **{str(at): item for at, item in enumerate(value)}}
    else:
        yield name, value
        return
    for key, part in parts.items():
        yield from _leaves(f"{name}.{key}".lstrip("."), part)


def _is_record(value: object) -> bool:
    return is_dataclass(value) or hasattr(value, "_asdict")


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else repr(value)


def digest_colours(
    photos: Sequence[Photo], threads: int, show: Callable[[str], None]
) -> dict[Photo, str]:
    def visit(photo: Photo) -> tuple[Photo, str]:
        show("Checking colours")
        return photo, _digest(photo.pixels().tobytes())

    return dict(map_threads(visit, [photo for photo in photos if photo.load_colour], threads))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _with_boxes(pixels: str, photo: Photo) -> str:
    weight = None if photo.weight == 1 else np.array(photo.weight, float)
    arrays = (photo.boxes, photo.ignored, photo.points, photo.rough_points, weight)
    start = f"{pixels} {photo.has_background}".encode()
    return _digest(start + b"".join(array.tobytes() for array in arrays if array is not None))


def is_checkpoint(path: Path) -> bool:
    """Whether the file starts as a checkpoint does, whole or damaged."""
    with path.open("rb") as file:
        return file.read(_FIRST_NAME_AT + len(_FIRST_NAME))[_FIRST_NAME_AT:] == _FIRST_NAME


def save_checkpoint(path: Path, inputs: Inputs, snapshot: Snapshot) -> None:
    arrays: dict[str, Any] = {"model": np.frombuffer(snapshot.model, np.uint8)}
    if snapshot.judged_model is not None:
        arrays["judged_model"] = np.frombuffer(snapshot.judged_model, np.uint8)
    if snapshot.ending is None:  # A finished run has no use for its state, which is large.
        arrays |= {_STATE + name: array for name, array in snapshot.state.items()}
    record = {
        "version": FORMAT_VERSION,
        "inputs": vars(inputs),
        "rounds": snapshot.rounds,
        "first_features": snapshot.first_features,
        "ending": snapshot.ending,
        "arrays": list(arrays),  # No checksum covers a zip file's own list.
    }
    text = np.frombuffer(json.dumps(record, default=_plain).encode(), np.uint8)
    with atomic_path(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, record=text, **arrays)


def load_checkpoint(path: Path) -> tuple[Inputs, Snapshot]:
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file) as archive:
                if archive.zip is None or archive.zip.testzip():
                    raise ValueError("a checksum is wrong")
                record = json.loads(archive["record"].tobytes())
                arrays = {name: archive[name] for name in record.get("arrays", archive)}
            if record["version"] <= FORMAT_VERSION:
                return _inputs(**record["inputs"]), _snapshot(record, arrays)
        except Exception as error:  # Damage makes zipfile and NumPy raise a dozen kinds.
            raise HaarcadeError(
                f"{path}: damaged checkpoint; add --restart to train afresh"
            ) from error
    raise HaarcadeError(
        f"{path}: made by a newer Haarcade; upgrade to carry on, or add --restart to train afresh"
    )


def _inputs(
    settings: dict[str, Any], photos: list[list[str]], point_names: list[str] | None = None
) -> Inputs:
    return Inputs(dict(settings), [PhotoRecord(*row) for row in photos], point_names)


def _snapshot(record: dict[str, Any], arrays: dict[str, Any]) -> Snapshot:
    return Snapshot(
        arrays["model"].tobytes(),
        [Round(*row) for row in record["rounds"]],
        [[Rectangle(*part) for part in feature] for feature in record["first_features"]],
        {key.removeprefix(_STATE): arrays[key] for key in arrays if key.startswith(_STATE)},
        record["ending"],
        arrays["judged_model"].tobytes() if "judged_model" in arrays else None,
    )
