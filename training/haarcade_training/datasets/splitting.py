"""Setting images aside, to judge the model on what it has not seen."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence

from haarcade_training.datasets.photo import Photo


def split(
    photos: Sequence[Photo], seed: int = 0, digests: Sequence[str] | None = None
) -> tuple[list[Photo], list[Photo]]:
    """Return the training and the held-out photos, each in the given order.

    A tenth of the photos with objects, and of those without, is held out; up to a fifth of a small
    set. The choice follows from names, so adding a photo moves hardly any other. Copies stay
    together: photos with equal `digests` or `source`, and Roboflow's variants (`NAME.rf.*`).
    """
    sources = [photo.source or photo.name.partition(".rf.")[0] for photo in photos]
    families = _join(sources, digests or sources)
    members = defaultdict(list)
    for family, photo in zip(families, photos, strict=True):
        members[family].append(photo)

    def draw(family: str) -> bytes:
        return hashlib.sha256(ascii((seed, family)).encode()).digest()

    positive = {family for family in members if any(p.object_count for p in members[family])}
    aside = set()
    for kind in (positive, members.keys() - positive):
        count = max(len(kind) // 10, min(len(kind) // 5, 200), 1)
        aside.update(sorted(kind, key=draw)[: min(count, len(kind) - 1)])
    sides: tuple[list[Photo], list[Photo]] = ([], [])
    for family, photo in zip(families, photos, strict=True):
        sides[family in aside].append(photo)
    return sides


def _join(sources: Sequence[str], digests: Sequence[str]) -> list[str]:
    """Replace each source by the least one that shared digests link it to."""
    parent = {source: source for source in sources}

    def root(source: str) -> str:
        while parent[source] != source:
            parent[source] = parent[parent[source]]
            source = parent[source]
        return source

    first: dict[str, str] = {}
    for source, digest in zip(sources, digests, strict=True):
        low, high = sorted((root(source), root(first.setdefault(digest, source))))
        parent[high] = low
    return [root(source) for source in sources]
