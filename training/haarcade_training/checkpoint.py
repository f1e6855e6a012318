"""Saving a round's state, with a record of the data and settings that led to it."""

import hashlib
import json
import zipfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from haarcade.errors import HaarcadeError
from haarcade.files import atomic_path
from haarcade_training.datasets.photo import Photo
from haarcade_training.rounds import Rectangle, Round, Snapshot, Trainer

FORMAT_VERSION = 1
_STATE = "state."


@dataclass(frozen=True)
class Inputs:
    """All that decides the model. The number of threads does not."""

    settings: dict[str, Any]
    photos: list[list[str]]
    """For each: its name, a digest of its pixels and labels, and its side of the split."""

    @classmethod
    def of(
        cls,
        trainer: Trainer,
        training: Sequence[Photo],
        held_out: Sequence[Photo],
        digests: Mapping[Photo, str],
    ) -> "Inputs":
        settings = {"Haarcade": version("haarcade"), **vars(trainer)}
        photos = [
            [photo.name, _with_labels(digests[photo], photo), side]
            for side, group in (("training", training), ("held out", held_out))
            for photo in group
        ]
        return cls(json.loads(json.dumps(settings, default=repr)), photos)

    def changes_since(self, earlier: "Inputs") -> list[str]:
        changes = [
            f"{name} was {earlier.settings.get(name)} and is now {self.settings.get(name)}"
            for name in self.settings | earlier.settings
            if self.settings.get(name) != earlier.settings.get(name)
        ]
        before, now = (
            Counter((name, digest) for name, digest, _ in inputs.photos)
            for inputs in (earlier, self)
        )
        gone, new = ({name for name, _ in extra} for extra in (before - now, now - before))
        for verb, names in (
            ("added", new - gone),
            ("removed", gone - new),
            ("changed", new & gone),
        ):
            if names:
                more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
                changes.append(f"images or labels {verb}: {', '.join(sorted(names)[:3])}{more}")
        if not changes and self.photos != earlier.photos:
            changes.append("the images come in another order, or others are held out")
        return changes


def _with_labels(pixels: str, photo: Photo) -> str:
    digest = hashlib.sha256(f"{pixels} {photo.has_background}".encode())
    for labels in (photo.boxes, photo.ignored, photo.points, photo.rough_points):
        digest.update(b"" if labels is None else labels.tobytes())
    return digest.hexdigest()[:16]


def save_checkpoint(path: Path, inputs: Inputs, snapshot: Snapshot) -> None:
    record = {
        "version": FORMAT_VERSION,
        "inputs": vars(inputs),
        "rounds": snapshot.rounds,
        "first_features": snapshot.first_features,
        "ending": snapshot.ending,
    }
    arrays: dict[str, Any] = {
        "record": np.frombuffer(json.dumps(record, default=np.generic.item).encode(), np.uint8),
        "model": np.frombuffer(snapshot.model, np.uint8),
    }
    if snapshot.ending is None:  # A finished run has no use for its state, which is large.
        arrays |= {_STATE + name: array for name, array in snapshot.state.items()}
    with atomic_path(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def load_checkpoint(path: Path) -> tuple[Inputs, Snapshot]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            record = json.loads(arrays["record"].tobytes())
            if record["version"] != FORMAT_VERSION:
                raise HaarcadeError(
                    f"{path}: made by another version of Haarcade; add --restart to train afresh"
                )
            snapshot = Snapshot(
                arrays["model"].tobytes(),
                [Round(*fields) for fields in record["rounds"]],
                [[Rectangle(*part) for part in feature] for feature in record["first_features"]],
                {key.removeprefix(_STATE): arrays[key] for key in arrays if key.startswith(_STATE)},
                record["ending"],
            )
            return Inputs(**record["inputs"]), snapshot
    except (zipfile.BadZipFile, ValueError, KeyError, TypeError, EOFError, RuntimeError) as error:
        raise HaarcadeError(f"{path}: damaged checkpoint; add --restart to train afresh") from error
