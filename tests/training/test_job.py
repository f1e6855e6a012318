import time
from dataclasses import dataclass, replace

import numpy as np
import pytest

from haarcade.errors import HaarcadeError
from haarcade.opencv.model import ClassicCascade, ClassicStage, HaarSplit, Node, Rectangle
from haarcade.opencv.writer import cascade_xml
from haarcade_training import checkpoint, progress
from haarcade_training.datasets import Photo
from haarcade_training.datasets.photo import as_crop
from haarcade_training.job import run_training
from haarcade_training.rounds import Round, Snapshot, Status


class Interruption(Exception):
    pass


@dataclass(frozen=True)
class Counter:
    """Adds a stage a round, and remembers how many only through its state."""

    seed: int = 0
    window: tuple = (12, 12)
    script = None

    def grow(self, training, held_out, resume, threads, report):
        done = int(resume.state["done"]) if resume else 0
        halves = [Rectangle(0, 0, 12, 12, -1), Rectangle(0, 0, 6, 12, 2)]
        stage = ClassicStage(0.0, [Node(HaarSplit(halves, 0.1 + self.seed), -1.0, 1.0)])
        for count in range(done + 1, 4):
            Counter.script(count, report)
            rate = np.float32(0.5) ** count
            rounds = [Round(f"round {n}", 1, 0.99, rate, [0.2], [0.8]) for n in range(count)]
            model = cascade_xml(ClassicCascade(self.window, [stage] * count))
            yield Snapshot(
                model, rounds, [], {"done": np.array(count)}, "Done." * (count == 3) or None
            )


def photo(name, seed):
    pixels = np.random.default_rng(seed).integers(256, size=(30, 30), dtype=np.uint8)
    return Photo(name, pixels.copy, (30, 30))


TRAINING = [as_crop(photo("a", 0)), as_crop(photo("b", 1)), photo("c", 2)]
HELD_OUT = [as_crop(photo("d", 3))]


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(training=TRAINING, stop_at=None, seed=0, pause=0, **options):
        def script(count, report):
            run.rounds.append(count)
            report(Status("boosting", count / 4))
            time.sleep(pause)
            if count == stop_at:
                raise Interruption

        run.rounds = []
        monkeypatch.setattr(Counter, "script", script)
        return run_training(training, HELD_OUT, Counter(seed), run.model, **options)

    run.model = tmp_path / "new/m.xml"
    run.checkpoint = tmp_path / "new/m.xml.checkpoint"
    return run


def interrupt(run):
    with pytest.raises(Interruption):
        run(stop_at=3)


def test_a_rerun_does_only_what_is_left(run):
    interrupt(run)
    assert run.model.read_text().count("<stageThreshold>") == 2
    assert run(threads=1).ending.startswith("Done.") and run.rounds == [3]
    finished = run.model.read_bytes()
    run.model.unlink()
    assert run().report.exists() and run.rounds == [] and run.model.read_bytes() == finished
    assert run(restart=True) and run.rounds == [1, 2, 3]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed was 0 and is now 1"),
        ({"training": [*TRAINING, photo("e", 4)]}, "added: e"),
        ({"training": TRAINING[1:]}, "removed: a"),
        ({"training": [*TRAINING[:2], photo("c", 9)]}, "changed: c"),
        ({"training": [replace(TRAINING[0], boxes=np.float32([[1, 1, 20, 20]])), *TRAINING[1:]]},
         "changed: a"),
        ({"training": TRAINING[::-1]}, "another order"),
    ],
)  # fmt: skip
def test_changes_are_named_and_never_mixed_in(run, change, message, capsys):
    interrupt(run)
    saved = run.checkpoint.read_bytes()
    with pytest.raises(HaarcadeError, match=message):
        run(**change)
    assert run.checkpoint.read_bytes() == saved

    run()
    run(**change)
    assert run.rounds == [1, 2, 3] and message in capsys.readouterr().err


def test_too_little_background_is_named_whatever_the_trainer_says(run):
    assert "only 900 pixels" in run().ending
    plenty = [photo(f"more {n}", 10 + n) for n in range(600)]
    assert run(training=[*TRAINING, *plenty]).ending == "Done."


def test_damaged_and_newer_checkpoints(run, monkeypatch):
    interrupt(run)
    whole = run.checkpoint.read_bytes()
    for content in (b"", whole[:-40], whole.replace(b"stageThreshold", b"stageThresholD")):
        run.checkpoint.write_bytes(content)
        with pytest.raises(HaarcadeError, match=r"damaged.*--restart"):
            run()
    run.checkpoint.write_bytes(whole)
    monkeypatch.setattr(checkpoint, "FORMAT_VERSION", 0)
    with pytest.raises(HaarcadeError, match="another version"):
        run()


def test_a_file_that_is_no_model_is_not_replaced(run):
    run.model.parent.mkdir()
    run.model.write_text("<annotation/>")
    with pytest.raises(HaarcadeError, match="not a model"):
        run(restart=True)
    assert run.model.read_text() == "<annotation/>"


def test_progress_comes_while_a_round_is_busy(run, monkeypatch, capsys):
    monkeypatch.setattr(progress, "INTERVAL_SECONDS", 0.02)
    run(pause=0.3)
    lines = [line for line in capsys.readouterr().err.splitlines() if line.endswith(" left")]
    assert len(lines) > 2 and "Boosting | hit rate 0.990, false-alarm rate 0.25 | " in lines[0]
    run(restart=True, quiet=True)
    assert capsys.readouterr() == ("", "")
