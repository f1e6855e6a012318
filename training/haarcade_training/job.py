"""Running a trainer: resume, save after every round, and report."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from haarcade.detector import Detector
from haarcade.errors import HaarcadeError, ModelError
from haarcade.files import write_atomically
from haarcade.labels.problems import Problems
from haarcade.threads import thread_count
from haarcade_training.checkpoint import Inputs, load_checkpoint, save_checkpoint
from haarcade_training.datasets.photo import Photo
from haarcade_training.datasets.preparation import digest_pixels
from haarcade_training.datasets.reading import PathLike
from haarcade_training.evaluation.scanning import scan, smallest_height
from haarcade_training.evaluation.scoring import Evaluation
from haarcade_training.progress import Progress, counted, describe_rates
from haarcade_training.report.pages import write_training_report
from haarcade_training.rounds import Round, Snapshot, Trainer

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
    """The model on the held-out photos."""


def run_training(
    training: Sequence[Photo],
    held_out: Sequence[Photo],
    trainer: Trainer,
    output: PathLike,
    *,
    threads: int | None = None,
    restart: bool = False,
    quiet: bool = False,
) -> Training:
    """Train on photos that are already read and split. `train` does the same from paths."""
    with Progress(quiet) as progress:
        job = Job(trainer, Path(output), thread_count(threads), restart, progress)
        job.try_output()
        return job.run(training, held_out, {})


@dataclass(frozen=True)
class Job:
    trainer: Trainer
    output: Path
    threads: int
    restart: bool
    progress: Progress

    @property
    def checkpoint(self) -> Path:
        return Path(f"{self.output}.checkpoint")

    @property
    def report(self) -> Path:
        return Path(f"{self.output}.report.html")

    def try_output(self) -> None:
        """Fail now, not after the first round, if the results cannot be written."""
        for path in (self.output, self.checkpoint, self.report):
            if path.exists() and not path.is_file():
                raise HaarcadeError(f"{path}: is a folder or a device; name a file to write")
        if self.output.exists() and self.output.stat().st_size:
            try:
                Detector(self.output.absolute())
            except ModelError:
                raise HaarcadeError(
                    f"{self.output}: exists and is not a model, so it is not replaced"
                ) from None
        try:
            self.output.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.output.parent).close()
        except OSError as error:
            raise HaarcadeError(f"{self.output}: cannot be written: {error.strerror}") from None

    def run(
        self, training: Sequence[Photo], held_out: Sequence[Photo], digests: Mapping[Photo, str]
    ) -> Training:
        """`digests` spares decoding those photos that the caller has checked."""
        problems = Problems()
        unchecked = [photo for photo in (*training, *held_out) if photo not in digests]
        checked = digest_pixels(unchecked, problems, self.threads, self.progress.show)
        problems.raise_any()
        inputs = Inputs.of(self.trainer, training, held_out, {**digests, **checked})
        self.progress.say(f"Training on {_describe(training)}; holding out {_describe(held_out)}.")

        snapshot = self._resume(inputs)
        if snapshot is None or snapshot.ending is None:
            try:
                snapshot = self._grow(training, held_out, inputs, snapshot)
            except KeyboardInterrupt:
                self.progress.say("Stopped. Run it again, without --restart, to carry on.")
                raise
        ending = f"{snapshot.ending}{_shortage(training)}"
        snapshot = replace(snapshot, ending=ending)
        self.progress.say(ending)

        self.progress.show("Writing the report")
        detector = Detector(self.output.absolute(), min_size=smallest_height(held_out), threads=1)
        (evaluation,) = scan(held_out, {self.output.name: detector}, self.threads)
        write_training_report(self.report, snapshot, evaluation, training, inputs.settings)
        recall, false_alarms = evaluation.at_threshold(evaluation.default_threshold)
        self.progress.say(
            f"Held out, at the default threshold: recall {recall:.3f}, "
            f"false alarms {false_alarms:,}.\nModel: {self.output}\nReport: {self.report}"
        )
        return Training(self.output, self.report, ending, snapshot.rounds, evaluation)

    def _resume(self, inputs: Inputs) -> Snapshot | None:
        if self.restart or not self.checkpoint.exists():
            return None
        earlier, snapshot = load_checkpoint(self.checkpoint)
        if changes := inputs.changes_since(earlier):
            listing = "".join(f"\n  {change}" for change in changes)
            if snapshot.ending is None:
                raise HaarcadeError(
                    f"{self.checkpoint}: holds an unfinished run, and since then:{listing}\n"
                    "Undo that to carry on, or add --restart to train afresh."
                )
            self.progress.say(f"Training afresh, because since the last run:{listing}")
            return None
        write_atomically(self.output, snapshot.model)
        if snapshot.ending is None:
            self.progress.say(f"Carrying on after round {len(snapshot.rounds)}.")
        else:
            self.progress.say("Already trained, with the same data and settings.")
        return snapshot

    def _grow(
        self,
        training: Sequence[Photo],
        held_out: Sequence[Photo],
        inputs: Inputs,
        resume: Snapshot | None,
    ) -> Snapshot:
        self.progress.show("Preparing samples")
        told = len(resume.rounds) if resume else 0
        if resume and told:
            self.progress.note_round(resume.rounds[-1])
        for snapshot in self.trainer.grow(
            training, held_out, resume, self.threads, self.progress.update
        ):
            # The checkpoint goes first, because a rerun restores the model from it.
            save_checkpoint(self.checkpoint, inputs, snapshot)
            write_atomically(self.output, snapshot.model)
            self.report.unlink(missing_ok=True)  # It describes an earlier model.
            for latest in snapshot.rounds[told:]:
                self.progress.note_round(latest)
                self.progress.say(f"{latest.name}: trees {latest.trees}, {describe_rates(latest)}")
            told = len(snapshot.rounds)
        return snapshot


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
