"""Training and evaluating cascades."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from haarcade_training.evaluation.job import compare, evaluate
    from haarcade_training.training import train

__all__ = ["compare", "evaluate", "train"]
_MODULES = {"compare": "evaluation.job", "evaluate": "evaluation.job", "train": "training"}


def __getattr__(name: str) -> Any:
    # On first use, so that the command line starts without Numba and OpenCV.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
