"""The checkpoints of every release open, and are used."""

import shutil
from pathlib import Path

import pytest

from haarcade.errors import HaarcadeError
from haarcade_training import evaluate, train
from haarcade_training.checkpoint import load_checkpoint

STORED = Path(__file__).parents[1] / "stored/0.1.0"
SETTINGS = {
    "cartoon.npz": {"effort": 0.3},
    "cartoon.xml": {"stages": 4, "positive_samples": 200, "negative_samples": 200},
}


@pytest.fixture(params=SETTINGS)
def name(request):
    return request.param


@pytest.fixture
def resume(name, tmp_path):
    shutil.copytree(STORED / "cartoons", tmp_path / "cartoons")

    def resume(prefix, **changes):
        shutil.copy(STORED / f"{prefix}{name}.checkpoint", tmp_path / f"{name}.checkpoint")
        return train(tmp_path / "cartoons", (), tmp_path / name, **SETTINGS[name] | changes)

    return resume


@pytest.mark.slow
def test_a_finished_one_gives_its_model_back(name, resume, capsys):
    result = resume("")
    assert "Already trained" in capsys.readouterr().err
    assert result.model.read_bytes() == (STORED / name).read_bytes()
    assert result.evaluation.objects == 6 and result.report.exists()


@pytest.mark.slow
def test_an_unfinished_one_carries_on(name, resume, capsys):
    _, stored = load_checkpoint(STORED / f"unfinished-{name}.checkpoint")
    result = resume("unfinished-")
    assert "Carrying on after round 2" in capsys.readouterr().err
    assert result.rounds[:2] == stored.rounds and len(result.rounds) > 2
    assert evaluate(STORED / "cartoons", result.model).recall_at(30) > 0.9
    assert load_checkpoint(Path(f"{result.model}.checkpoint"))[1].model == result.model.read_bytes()


def test_a_real_change_is_still_noticed(resume):
    with pytest.raises(HaarcadeError, match=r"then:\n  mirror was True and is now False\nUndo"):
        resume("unfinished-", mirror=False)
