import os
import time
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pytest

from haarcade.errors import HaarcadeError, UsageError
from haarcade.opencv.model import ClassicCascade, ClassicStage, HaarSplit, Node, Rectangle
from haarcade.opencv.writer import cascade_xml
from haarcade_training import checkpoint, compare, evaluate, progress, train
from haarcade_training.datasets import Photo
from haarcade_training.datasets.photo import as_crop
from haarcade_training.job import run_training
from haarcade_training.rounds import Round, Snapshot, Status


class Interruption(Exception):
    pass


class Step(NamedTuple):
    trees: int = 4


@dataclass(frozen=True)
class Recipe:
    rate: float = 0.5
    steps: tuple = (Step(), Step())


def model(count, seed=0):
    halves = [Rectangle(0, 0, 12, 12, -1), Rectangle(0, 0, 6, 12, 2)]
    stage = ClassicStage(0.0, [Node(HaarSplit(halves, 0.1 + seed), -1.0, 1.0)])
    return cascade_xml(ClassicCascade((12, 12), [stage] * count, threshold=count / 10))


@dataclass(frozen=True)
class Counter:
    """Adds a stage a round, and remembers how many only through its state."""

    seed: int = 0
    recipe: Recipe = field(default_factory=Recipe)
    refits: bool = False
    script = None

    def grow(self, training, held_out, resume, threads, report):
        done = int(resume.state["done"]) if resume else 0
        for count in range(done + 1, 4):
            Counter.script(count, report)
            rate = np.float32(0.5) ** count
            rounds = [Round(f"round {n}", 1, 0.99, rate, [0.2], [0.8]) for n in range(count)]
            state, ending = {"done": np.array(count)}, "Done." * (count == 3) or None
            judged = model(2) if ending and self.refits else None
            yield Snapshot(model(count, self.seed), rounds, [], state, ending, judged)


def photo(name, seed):
    pixels = np.random.default_rng(seed).integers(256, size=(30, 30), dtype=np.uint8)
    return Photo(name, pixels.copy, (30, 30))


TRAINING = [as_crop(photo("a", 0)), as_crop(photo("b", 1)), photo("c", 2)]
HELD_OUT = [as_crop(photo("d", 3))]


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(training=TRAINING, stop_at=None, pause=0, trainer=None, **options):
        def script(count, report):
            run.rounds.append(count)
            report(Status("boosting", count / 4))
            time.sleep(pause)
            if count == stop_at:
                raise Interruption

        run.rounds = []
        monkeypatch.setattr(Counter, "script", script)
        return run_training(training, HELD_OUT, trainer or Counter(), run.model, **options)

    run.model = tmp_path / "new/m.xml"
    run.checkpoint = tmp_path / "new/m.xml.checkpoint"
    run.report = tmp_path / "new/m.xml.report.html"
    return run


def interrupt(run, **options):
    with pytest.raises(Interruption):
        run(stop_at=3, **options)


def with_first(**changes):
    return {"training": [replace(TRAINING[0], **changes), *TRAINING[1:]]}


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
        ({"trainer": Counter(seed=1)}, "seed was 0 and is now 1"),
        ({"trainer": Counter(recipe=Recipe(rate=0.6))}, "recipe.rate was 0.5 and is now 0.6"),
        ({"trainer": Counter(recipe=Recipe(steps=(Step(), Step(5))))}, "steps.1.trees was 4 and"),
        ({"trainer": Counter(recipe=Recipe(steps=(Step(),)))}, "steps.count was 2 and is now 1"),
        (with_first(load_colour=lambda: np.zeros((30, 30, 3), np.uint8)), "changed: a"),
        (with_first(labels=np.array(["cat"])), "changed: a"),
        (with_first(weight=2), "changed: a"),
        (with_first(point_names=("tip",)), "the points were"),
        ({"training": [*TRAINING, photo("e", 4)]}, "added: e"),
        ({"training": TRAINING[1:]}, "removed: a"),
        ({"training": [*TRAINING[:2], photo("c", 9)]}, "changed: c"),
        (with_first(boxes=np.float32([[1, 1, 20, 20]])), "changed: a"),
        ({"training": TRAINING[::-1]}, "another order"),
    ],
)
def test_changes_are_named_and_never_mixed_in(run, change, message, capsys):
    interrupt(run)
    saved = run.checkpoint.read_bytes()
    with pytest.raises(HaarcadeError, match=message):
        run(**change)
    assert run.checkpoint.read_bytes() == saved

    run()
    run(**change)
    assert run.rounds == [1, 2, 3] and message in capsys.readouterr().err


@pytest.mark.slow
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
    with pytest.raises(HaarcadeError, match="newer Haarcade"):
        run()


@pytest.mark.slow
def test_any_damage_to_a_checkpoint_is_harmless_or_named(run):
    interrupt(run)
    whole = run.checkpoint.read_bytes()
    inputs, snapshot = checkpoint.load_checkpoint(run.checkpoint)
    for at in [*range(0, 200, 3), *range(len(whole) - 400, len(whole))]:
        run.checkpoint.write_bytes(whole[:at] + bytes([whole[at] ^ 0x45]) + whole[at + 1 :])
        try:
            assert checkpoint.load_checkpoint(run.checkpoint) == (inputs, snapshot)
        except HaarcadeError as error:
            assert "--restart" in str(error)


@pytest.mark.parametrize("place", ["model", "checkpoint", "report"])
def test_a_foreign_file_is_not_replaced(run, place):
    path = getattr(run, place)
    path.parent.mkdir()
    path.write_text("<annotation/>")
    with pytest.raises(HaarcadeError, match=f"{path.name}: exists and is not .*move it away"):
        run(restart=True)
    assert path.read_text() == "<annotation/>" and run.rounds == []


@pytest.mark.parametrize("how", [{"restart": True}, {"trainer": Counter(seed=1)}])
def test_an_interrupted_retraining_leaves_the_finished_model(run, how):
    run()
    finished = run.model.read_bytes(), run.report.read_bytes()
    interrupt(run, **how)
    trainer = how.get("trainer", Counter())
    interrupt(run, trainer=trainer)
    assert (run.model.read_bytes(), run.report.read_bytes()) == finished
    run(trainer=trainer)
    assert run.rounds == [3] and run.model.read_bytes() == model(3, trainer.seed)


def test_already_trained_leaves_another_model_alone(run):
    run()
    run.model.write_bytes(model(7))
    with pytest.raises(HaarcadeError, match=r"not replaced.*--restart"):
        run()
    assert run.model.read_bytes() == model(7)


def test_the_held_out_photos_score_the_model_that_never_saw_them(run):
    for rounds in ([1, 2, 3], []):
        result = run(trainer=Counter(refits=True), test=[as_crop(photo("t", 8))])
        assert run.rounds == rounds and run.model.read_bytes() == model(3)
        assert (result.evaluation.default_threshold, result.test.default_threshold) == (0.2, 0.3)
        assert [finding.photo.name for finding in result.test.findings] == ["t"]
    assert run().test is None


def test_a_report_with_nothing_held_out_and_no_errors_to_plot(tmp_path):
    @dataclass(frozen=True)
    class Regressor:
        def grow(self, *_):
            yield Snapshot(model(1), [Round("only", 1, 1.0, 0.0, [], [])], [], ending="Done.")

    result = run_training(TRAINING, [], Regressor(), tmp_path / "m.xml")
    assert "recall is unknown" in result.report.read_text(encoding="utf-8")


def test_a_callback_follows_the_training_and_can_cancel_it(run):
    def cancel(status):
        if status.done > 0.6:
            raise Interruption

    with pytest.raises(Interruption):
        run(progress=cancel)
    seen = []
    run(progress=seen.append)
    assert run.rounds == [3] and Status("Boosting", 0.75) in seen
    shares = [status.done for status in seen]
    assert shares == sorted(shares) and shares[-1] == 1


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: train(None, output="m.xml"), "positives"),
        (lambda: train(".", 5, "m.xml"), "backgrounds"),
        (lambda: train(".", output=None), "output"),
        (lambda: train(".", output="m.xml", label=5), "label"),
        (lambda: train(".", output="m.xml", images=5), "images"),
        (lambda: train(".", output="m.xml", seed="1"), "seed"),
        (lambda: train(".", output="m.xml", window=24), "window"),
        (lambda: train(".", output="m.xml", hit_rate="high"), "hit_rate"),
        (lambda: train(".", output="m.xml", max_angles=1), "max_angles"),
        (lambda: train(".", output="m.xml", max_angles=(1, 1, "1")), "max_angles"),
        (lambda: train(".", output="m.xml", progress=True), "progress"),
        (lambda: train(".", output="m.xml", restart="no"), "restart"),
        (lambda: run_training("photos", [], Counter(), "m.xml"), "training"),
        (lambda: run_training(TRAINING, HELD_OUT, Counter, "m.xml"), "trainer"),
        (lambda: evaluate(None), "labelled"),
        (lambda: evaluate(".", 5), "model"),
        (lambda: evaluate(".", overlap="half"), "overlap"),
        (lambda: evaluate(".", at=["1"]), "at"),
        (lambda: compare(".", ["face"], output=1), "output"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(call, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=f"{name} must be"):
        call()


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("role", ["labelled", "model", "backgrounds", "output", "image"])
def test_evaluating_never_waits_on_a_pipe(role, tmp_path, samples):
    (tmp_path / "m.xml").write_bytes(model(1))
    os.mkfifo(pipe := tmp_path / ("a.jpg" if role == "image" else "pipe.html"))
    arguments = {"labelled": samples / "hopper.jpg", "model": tmp_path / "m.xml", role: pipe}
    if arguments.pop("image", None):
        arguments["labelled"] = tmp_path / "boxes.csv"
        arguments["labelled"].write_text("image,x,y,width,height\na.jpg,1,1,30,30\n")
    with pytest.raises(HaarcadeError, match=pipe.name):
        evaluate(**arguments)
    assert pipe.is_fifo()


@pytest.mark.slow
def test_progress_comes_while_a_round_is_busy(run, monkeypatch, capsys):
    monkeypatch.setattr(progress, "INTERVAL_SECONDS", 0.02)
    run(pause=0.3)
    lines = [line for line in capsys.readouterr().err.splitlines() if line.endswith(" left")]
    assert len(lines) > 2 and "Boosting | hit rate 0.990, false-alarm rate 0.25 | " in lines[0]
    run(restart=True, quiet=True)
    assert capsys.readouterr() == ("", "")
