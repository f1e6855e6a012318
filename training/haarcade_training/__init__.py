"""Training and evaluating cascades."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["compare", "evaluate", "train"]
_MODULES = {
    "compare": "evaluation.comparison",
    "evaluate": "evaluation.comparison",
    "train": "training",
}

if TYPE_CHECKING:
    from haarcade_training.evaluation.comparison import compare, evaluate
    from haarcade_training.training import train
else:

    def __getattr__(name: str) -> object:
        # On first use, so that the command line starts without Numba and OpenCV.
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
