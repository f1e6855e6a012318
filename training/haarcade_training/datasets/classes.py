"""Choosing, pooling and naming the classes to learn."""

from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from haarcade.errors import UsageError
from haarcade.labels.problems import DatasetError, Problems
from haarcade.labels.records import Picture

LabelChoice = str | Iterable[str] | None
"""Each is a class, a pattern such as `white-*`, or a pool such as `NAME=a,b` or `piece=*`."""


def choices_of(label: LabelChoice) -> list[str]:
    choices = list(label) if isinstance(label, Iterable) and not isinstance(label, str) else [label]
    if label is not None and not all(isinstance(each, str) and each.strip() for each in choices):
        raise UsageError(f"label must be a class's name or a list of them, not {label!r}")
    return [each for each in choices if each]


def choose_classes(pictures: Sequence[Picture], choices: Sequence[str], problems: Problems) -> None:
    """Rename the boxes of the chosen classes, and drop the others: they become background."""
    counts = Counter(box.label for picture in pictures for box in picture.boxes)
    names = _new_names(counts, choices)
    # Among several classes, a box without one could be any of them.
    unsure = "" in counts and "" not in names
    if unsure:
        problems.notes.append(f"Boxes without a class are ignored: {counts['']:,}.")
    for picture in pictures:
        picture.boxes = [
            box._replace(
                label=names.get(box.label, ""), ignored=box.ignored or box.label not in names
            )
            for box in picture.boxes
            if box.label in names or not box.label
        ]


def class_of_unnamed(choices: Sequence[str]) -> str:
    """In a set that names no classes, one choice gives its objects a name."""
    name, _ = _parse(choices[0], {}) if "=" in choices[0] else (choices[0].strip(), [])
    if len(choices) > 1 or set(name) & set("*?,"):
        raise DatasetError(f"the set names no classes, so none of {', '.join(choices)} is in it")
    return name


def _new_names(counts: Counter[str], choices: Sequence[str]) -> dict[str, str]:
    """Map each spelling that is kept to its class. Letter case makes no class of its own."""
    commonest: dict[str, str] = {}
    for spelling, _ in counts.most_common():
        commonest.setdefault(spelling.casefold(), spelling)
    classes = {key: name for key, name in commonest.items() if key}
    if choices and not classes:
        return {"": class_of_unnamed(choices)}

    chosen = {} if choices else dict(classes)
    for choice in choices:
        pool, patterns = _parse(choice, classes)
        for pattern in patterns:
            wanted = pattern.casefold()
            keys = (
                [wanted] if wanted in classes else [k for k in commonest if fnmatchcase(k, wanted)]
            )
            if not keys:
                found = ", ".join(f"{name} ({n:,})" for name, n in counts.most_common(100) if name)
                raise DatasetError(f"no class is called {pattern}; found {found or 'none'}")
            if pool and chosen.keys() >= set(keys):
                raise UsageError(f"label {choice}: an earlier label has taken all of {pattern}")
            chosen = {key: pool or commonest[key] for key in keys if key or pool} | chosen
    if len(classes) <= 1:
        chosen.setdefault("", next(iter(chosen.values()), ""))
    return {name: chosen[name.casefold()] for name in counts if name.casefold() in chosen}


def _parse(choice: str, classes: dict[str, str]) -> tuple[str, list[str]]:
    """Return the pool's name, if any, and the classes or patterns."""
    if choice.casefold() in classes:  # Whatever signs it holds.
        return "", [choice]
    pool, equals, members = choice.partition("=") if "=" in choice else ("", "", choice)
    patterns = [members] if members.casefold() in classes else members.split(",")
    if (equals and not pool.strip()) or not all(map(str.strip, patterns)):
        raise UsageError(f"label must be NAME or NAME=CLASS,CLASS, not {choice!r}")
    return pool.strip(), [pattern.strip() for pattern in patterns]
