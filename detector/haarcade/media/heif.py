"""Reading the turns that a HEIF container asks for, which its decoder makes but does not report."""

import io
from collections.abc import Iterator
from typing import IO

# The EXIF orientation that does the same as each value of a rotation or mirror property.
_ORIENTATIONS = {b"irot": (1, 8, 3, 6), b"imir": (4, 2)}


def primary_turns(file: IO[bytes]) -> list[int]:
    """Return the EXIF orientations that are applied to the main picture, in order."""
    file.seek(0)
    content = next((content for kind, content in _boxes(file) if kind == b"meta"), b"")
    meta = dict(_boxes(io.BytesIO(content[4:])))  # After the version and flags.
    tables = dict(_boxes(io.BytesIO(meta.get(b"iprp", b""))))
    properties = dict(enumerate(_boxes(io.BytesIO(tables.get(b"ipco", b""))), 1))
    primary = int.from_bytes(meta.get(b"pitm", b"")[4:])
    turns = []
    for number in _properties_of(primary, io.BytesIO(tables.get(b"ipma", b""))):
        kind, value = properties.get(number, (b"", b""))
        if choices := _ORIENTATIONS.get(kind):
            turns.append(choices[value[0] % len(choices)])
    return turns


def _boxes(file: IO[bytes]) -> Iterator[tuple[bytes, bytes]]:
    while len(header := file.read(8)) == 8:
        length = int.from_bytes(header[:4]) - 8
        if length == -7:  # A 64-bit length follows.
            length = _number(file, 8) - 16
        yield header[4:], file.read(max(length, -1))


def _properties_of(item: int, table: IO[bytes]) -> list[int]:
    version, flags, entries = _number(table, 1), _number(table, 3), _number(table, 4)
    width = 2 if flags & 1 else 1
    for _ in range(min(entries, 1 << 16)):
        owner, count = _number(table, 4 if version else 2), _number(table, 1)
        # The top bit marks a property as essential.
        numbers = [_number(table, width) % (1 << 8 * width - 1) for _ in range(count)]
        if owner == item:
            return numbers
    return []


def _number(file: IO[bytes], length: int) -> int:
    return int.from_bytes(file.read(length))
