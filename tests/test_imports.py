"""Imports run one way. docs/contributing.md explains the layers."""

import ast
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[1]
# From the top down. A part may import those in lower rows, and none in its own.
LAYERS = [
    "__main__",
    "commands",
    "doctor __init__",
    "review",
    "annotation live",
    "drawing tracking labels web",
    "opencv.patch",
    "opencv.classifier",
    "detector",
    "models turned",
    "native opencv",
    "engine poses media",
    "detections boxes simd",
    "threads files",
    "checks",
    "arrays errors pixel_limit",
]
DEPTHS = {part: depth for depth, row in enumerate(LAYERS) for part in row.split()}


def part_of(module):
    """The part of the detector's package that a module, or a name in one, belongs to."""
    words = [*module.split(".")[1:], "__init__"]
    return next((name for name in (".".join(words[:2]), words[0]) if name in DEPTHS), module)


@cache
def imports():
    """Each module of the detector's package with each name of ours that it imports, anywhere."""
    pairs = []
    for path in (ROOT / "detector").rglob("*.py"):
        module = ".".join(path.relative_to(ROOT / "detector").with_suffix("").parts)
        assert part_of(module) in DEPTHS, f"give {module} a place in LAYERS"
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                assert not node.level, f"{module} has a relative import"
                pairs += [(module, f"{node.module}.{alias.name}") for alias in node.names]
            elif isinstance(node, ast.Import):
                pairs += [(module, alias.name) for alias in node.names]
    return [(module, name) for module, name in pairs if name.startswith("haarcade")]


def test_the_detector_never_imports_training():
    assert [pair for pair in imports() if pair[1].startswith("haarcade_training")] == []


def test_imports_run_downwards():
    assert ("haarcade.detector", "haarcade.detections.Detections") in imports()
    wrong = [
        f"{module} imports {name}"
        for module, name in imports()
        if part_of(name) != part_of(module)
        and DEPTHS.get(part_of(name), DEPTHS["__init__"]) <= DEPTHS[part_of(module)]
    ]
    assert wrong == []
