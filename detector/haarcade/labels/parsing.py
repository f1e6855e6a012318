"""Reading label files as text, JSON or XML, and the values in them."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import ParseError, fromstring

from haarcade.files import open_regular
from haarcade.labels.problems import DatasetError

MAX_LABEL_BYTES = 2**30
_START_BYTES = 2**16


def read_label_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_LABEL_BYTES:
        raise DatasetError(f"{path}: over the limit of 1 GB for a label file")
    with open_regular(path) as file:
        return file.read()


def read_start(path: Path) -> str:
    """Return enough of a file to tell its format by, even if it is damaged or not UTF-8."""
    with open_regular(path) as file:
        text = file.read(_START_BYTES).decode("utf-8-sig", "replace")
    return text.replace("\0", "").replace("\r", "\n")


def read_text(path: Path) -> str:
    try:
        return read_label_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DatasetError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from None


def read_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the place and text of each line that is neither blank nor a comment."""
    for line_number, line in enumerate(read_text(path).splitlines(), 1):
        if (text := line.strip()) and not text.startswith("#"):
            yield f"{path}:{line_number}", text


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_label_bytes(path))
    except json.JSONDecodeError as error:
        raise DatasetError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from None
    except (UnicodeDecodeError, RecursionError) as error:
        raise DatasetError(f"{path}: not valid JSON: {error}") from None


def read_xml(path: Path, tag: str) -> Element:
    """Return the root, which must be `tag`."""
    content = read_label_bytes(path)
    try:
        root = fromstring(content)
    except (ParseError, LookupError, ValueError) as error:
        raise DatasetError(f"{path}: not valid XML: {error}") from None
    if root.tag != tag:
        raise DatasetError(f"{path}: it holds <{root.tag}>, not <{tag}>")
    return root


def records(document: Any, key: str, optional: bool = False) -> list[dict[str, Any]]:
    """Return the list of JSON objects under `key`."""
    found = document.get(key) if isinstance(document, dict) else None
    if found is None and optional:
        return []
    if not isinstance(found, list) or not all(isinstance(item, dict) for item in found):
        raise ValueError(f'"{key}" should be a list of objects')
    return found


def number(value: Any, meaning: str) -> float:
    try:
        if math.isfinite(result := float(value)):
            return result
    except (TypeError, ValueError, OverflowError):
        pass
    if isinstance(value, list | dict):
        raise ValueError(f"{meaning} should be one number")
    if value is None or value == "":
        raise ValueError(f"{meaning} is missing")
    raise ValueError(f"{meaning} is {value!r}, not a number")


def numbers(values: Any, count: int, meaning: str) -> list[float]:
    if not isinstance(values, list) or len(values) != count:
        raise ValueError(f"{meaning} should be a list of {count} numbers")
    return [number(value, f"a value of {meaning}") for value in values]


def number_pairs(values: Any, meaning: str) -> list[list[float]]:
    if not isinstance(values, list):
        raise ValueError(f"{meaning} should be a list of [x, y]")
    return [numbers(pair, 2, f"each of {meaning}") for pair in values]


def attributes(element: Element, *names: str) -> list[float]:
    return [number(element.get(name), name) for name in names]


def optional_number(value: Any, meaning: str) -> float | None:
    return None if value in (None, "") else number(value, meaning)


def optional_integer(value: Any, meaning: str) -> int | None:
    return None if value in (None, "") else round(number(value, meaning))


def stated_size(width: Any, height: Any) -> tuple[int, int]:
    return round(number(width or 0, "the width")), round(number(height or 0, "the height"))


def flag(value: Any, meaning: str) -> bool:
    text = str(value or "").strip().lower()
    if text in ("", "0", "0.0", "false", "no", "n"):
        return False
    if text in ("1", "1.0", "true", "yes", "y"):
        return True
    raise ValueError(f"{meaning} is {value!r}, not 0 or 1")
