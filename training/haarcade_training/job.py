"""Running a trainer: resume, save after every round, and report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from haarcade.checks import check_flag, require
from haarcade.detector import Detector
from haarcade.errors import HaarcadeError, ModelError
from haarcade.files import write_atomically
from haarcade.labels.problems import Problems
from haarcade.threads import thread_count
from haarcade_training.checkpoint import (
    Inputs,
    digest_colours,
    is_checkpoint,
    load_checkpoint,
    save_checkpoint,
    settings_of,
)
from haarcade_training.datasets.photo import Photo
from haarcade_training.datasets.preparation import digest_pixels
from haarcade_training.datasets.reading import PathLike
from haarcade_training.evaluation.scanning import scan, trial_detector
from haarcade_training.evaluation.scoring import Evaluation
from haarcade_training.outputs import try_output
from haarcade_training.progress import Listener, Progress, counted, describe_rates
from haarcade_training.report.advice import advise_on_training
from haarcade_training.report.pages import is_report, write_training_report
from haarcade_training.rounds import Round, Snapshot, Status, Trainer
from haarcade_training.settings import as_path

_FEW_PIXELS = 500_000


@dataclass(frozen=True)
class Training:
    """The outcome of a training run."""

    model: Path
    report: Path
    ending: str
    """Why training ended."""
    rounds: list[Round]
    evaluation: Evaluation
    """The model on the held-out photos, before any final fit that learned from them."""
    test: Evaluation | None = None
    """The model on the set's test part, if it has one."""


def run_training(
    training: Sequence[Photo],
    held_out: Sequence[Photo],
    trainer: Trainer,
    output: PathLike,
    *,
    test: Sequence[Photo] = (),
    threads: int | None = None,
    restart: bool = False,
    quiet: bool = False,
    progress: Listener | None = None,
) -> Training:
    """Train on photos that are already read and split. `train` does the same from paths."""
    for name, photos in {"training": training, "held_out": held_out, "test": test}.items():
        holds = isinstance(photos, Sequence) and all(isinstance(each, Photo) for each in photos)
        require(name, type(photos), holds, "a list of photos, as read_set returns")
    is_trainer = hasattr(trainer, "grow") and not isinstance(trainer, type)
    require("trainer", trainer, is_trainer, "a trainer, such as NativeTrainer()")
    with Progress(quiet, progress) as shown:
        job = TrainingJob(trainer, output, threads, restart, shown)
        return job.run(training, held_out, test, {})


class TrainingJob:
    """Made before the data is read, to fail at once if the results cannot be written."""

    def __init__(
        self,
        trainer: Trainer,
        output: PathLike,
        threads: int | None,
        restart: bool,
        progress: Progress,
    ) -> None:
        check_flag("restart", restart)
        self.trainer, self.restart, self.progress = trainer, restart, progress
        self.threads = thread_count(threads)
        self.output = as_path("output", output)
        self.checkpoint = Path(f"{self.output}.checkpoint")
        self.report = Path(f"{self.output}.report.html")
        try_output(self.output, _is_model, "a model")
        try_output(self.checkpoint, is_checkpoint, "a readable checkpoint")
        try_output(self.report, is_report, "one of our reports")

    def run(
        self,
        training: Sequence[Photo],
        held_out: Sequence[Photo],
        test: Sequence[Photo],
        digests: Mapping[Photo, str],
    ) -> Training:
        """`digests` spares decoding those photos that the caller has checked."""
        problems = Problems()
        unchecked = [photo for photo in (*training, *held_out, *test) if photo not in digests]
        checked = digest_pixels(unchecked, problems, self.threads, self.progress.show)
        problems.raise_any()
        colours = digest_colours([*training, *held_out], self.threads, self.progress.show)
        inputs = Inputs.of(self.trainer, training, held_out, {**digests, **checked}, colours)
        parts = [f"Training on {_describe(training)}", f"holding out {_describe(held_out)}"]
        parts += [f"testing on {_describe(test)}"] if test else []
        self.progress.say(f"{'; '.join(parts)}.")

        snapshot = self._resume(inputs)
        if snapshot is None or snapshot.ending is None:
            try:
                snapshot = self._grow(training, held_out, inputs, snapshot)
            except KeyboardInterrupt:
                self.progress.say("Stopped. Run it again, without --restart, to carry on.")
                raise
        snapshot = replace(snapshot, ending=(ending := f"{snapshot.ending}{_shortage(training)}"))
        self.progress.say(ending)

        evaluation = self._score(snapshot.judged_model or snapshot.model, held_out, held_out)
        tested = self._score(snapshot.model, test, held_out) if test else None
        advice = advise_on_training(evaluation, tested)
        least = evaluation.searched_heights[0]
        if least < Detector(self.output.absolute()).min_size:
            advice.warnings.append(f"The objects are small: detect with `--min-size {least:.0f}`.")
        self.progress.show("Writing the report")
        settings = {"Haarcade": version("haarcade"), **inputs.settings}
        write_training_report(self.report, snapshot, evaluation, tested, advice, training, settings)
        self.progress.say(f"{advice.text()}\nModel: {self.output}\nReport: {self.report}")
        self.progress.update(Status("done", 1.0))
        return Training(self.output, self.report, ending, snapshot.rounds, evaluation, tested)

    def _resume(self, inputs: Inputs) -> Snapshot | None:
        if self.restart or not self.checkpoint.exists():
            return None
        earlier, snapshot = load_checkpoint(self.checkpoint)
        is_older = not earlier.settings.keys() >= inputs.settings.keys()
        defaults = settings_of(type(self.trainer)()) if is_older else {}
        if changes := inputs.changes_since(earlier, defaults):
            listing = "".join(f"\n  {change}" for change in changes)
            if snapshot.ending is None:
                raise HaarcadeError(
                    f"{self.checkpoint}: holds an unfinished run, and since then:{listing}\n"
                    "Undo that to carry on, or add --restart to train afresh."
                )
            self.progress.say(f"Training afresh, because since the last run:{listing}")
            return None
        if snapshot.ending is None:
            self.progress.say(f"Carrying on after round {len(snapshot.rounds)}.")
            return snapshot
        if self._holds_other_than(snapshot):
            raise HaarcadeError(
                f"{self.output}: is not the model that these data and settings gave last time, so "
                "it is not replaced; move it away to get that one back, or add --restart to train "
                "afresh over it"
            )
        write_atomically(self.output, snapshot.model)
        self.progress.say("Already trained, with the same data and settings.")
        return snapshot

    def _holds_other_than(self, snapshot: Snapshot | None) -> bool:
        there = self.output.read_bytes() if self.output.exists() else b""
        return there not in (b"", snapshot.model if snapshot else b"")

    def _grow(
        self,
        training: Sequence[Photo],
        held_out: Sequence[Photo],
        inputs: Inputs,
        resume: Snapshot | None,
    ) -> Snapshot:
        if keeps_model := self._holds_other_than(resume):
            self.progress.say(f"{self.output} stays as it is until training ends.")
        elif resume:
            self._write_model(resume)
        self.progress.show("Preparing samples")
        told = len(resume.rounds) if resume else 0
        if resume and told:
            self.progress.note_round(resume.rounds[-1])
        for snapshot in self.trainer.grow(
            training, held_out, resume, self.threads, self.progress.update
        ):
            # In this order, a kill never leaves a finished checkpoint beside an earlier model.
            if snapshot.ending is not None:
                self._write_model(snapshot)
            save_checkpoint(self.checkpoint, inputs, snapshot)
            if snapshot.ending is None and not keeps_model:
                self._write_model(snapshot)
            for latest in snapshot.rounds[told:]:
                self.progress.note_round(latest)
                self.progress.say(f"{latest.name}: trees {latest.trees}, {describe_rates(latest)}")
            told = len(snapshot.rounds)
        return snapshot

    def _write_model(self, snapshot: Snapshot) -> None:
        write_atomically(self.output, snapshot.model)
        if self.report.is_file() and is_report(self.report):
            self.report.unlink()  # It describes an earlier model.

    def _score(
        self, model: bytes, photos: Sequence[Photo], held_out: Sequence[Photo]
    ) -> Evaluation:
        detectors = {self.output.name: trial_detector(model, held_out)}
        return scan(photos, detectors, self.threads, show=self.progress.show)[0]


def _is_model(path: Path) -> bool:
    try:
        Detector(path.absolute())
    except ModelError:
        return False
    return True


def _shortage(photos: Sequence[Photo]) -> str:
    """A trainer can finish on next to no background, with rates that look perfect."""
    pixels = sum(photo.size[0] * photo.size[1] for photo in photos if photo.has_background)
    if pixels >= _FEW_PIXELS:
        return ""
    return (
        f"\nThe backgrounds have only {pixels:,} pixels, so expect many false alarms in use. "
        "Add more background images."
    )


def _describe(photos: Sequence[Photo]) -> str:
    objects = sum(photo.object_count for photo in photos)
    backgrounds = sum(not photo.object_count for photo in photos)
    return (
        f"{counted(objects, 'object')} in {counted(len(photos) - backgrounds, 'image')} "
        f"and {counted(backgrounds, 'background')}"
    )
