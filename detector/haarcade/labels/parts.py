"""The parts that a set is published in: for training, for validation and for testing."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

from haarcade.labels.problems import Problems
from haarcade.labels.records import Picture

TRAINING, VALIDATION, TEST = "training", "validation", "test"
PARTS = (TRAINING, VALIDATION, TEST)
"""A picture that is listed in several belongs to the last."""
UNUSED = "unused"
_WORDS = {
    **dict.fromkeys(["train", "training", "trainval", "trainset"], TRAINING),
    **dict.fromkeys(["val", "valid", "validation", "valset"], VALIDATION),
    **dict.fromkeys(["test", "testing", "testset"], TEST),
}


@lru_cache(maxsize=1024)
def part_named(*names: str) -> str:
    """Return the part that the innermost of these folders and files is named for, if any."""
    for name in reversed(names):
        words = re.findall("[A-Z]?[a-z]+|[A-Z]+", name)
        parts = {_WORDS[word] for word in map(str.lower, words) if word in _WORDS}
        if len(parts) == 1:
            return parts.pop()
    return ""


def assign_parts(
    pictures: Sequence[Picture], members: Mapping[str, Collection[str]], problems: Problems
) -> None:
    """Put each picture in the part that lists its path."""
    training = set(members.get(TRAINING, ()))
    # People who want no split give the same images for several parts.
    others = [part for part in (TEST, VALIDATION) if members.get(part)]
    others = [part for part in others if not training or not training.issubset(members[part])]
    if not others:
        return
    for picture in pictures:
        rest = TRAINING if not training or picture.path in training else UNUSED
        picture.part = next((part for part in others if picture.path in members[part]), rest)
    if unused := [picture.path for picture in pictures if picture.part == UNUSED]:
        problems.notes.append(
            f"Images that the set lists in none of its parts: {len(unused):,}, such as {unused[0]}."
        )
