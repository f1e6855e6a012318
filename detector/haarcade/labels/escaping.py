"""Keeping users' text as text, in XML and in a CSV file that a spreadsheet opens."""

import csv
import html
import re
from collections.abc import Iterable, Sequence
from typing import TextIO

_FORMULA = re.compile(r"'*\s*[-=+@]")
# In some countries a spreadsheet starts a new cell at an unquoted semicolon.
_SPLITS = re.compile("[;\t]")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def xml_text(text: str) -> str:
    return html.escape(_NOT_IN_XML.sub("\ufffd", text), quote=False)


def text_cell(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def cell_text(cell: str) -> str:
    """Undo `text_cell`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def path_cell(path: str) -> str:
    """Unlike an apostrophe, "./" leaves the path usable by any program."""
    return f"./{path}" if _FORMULA.match(path) else path


def write_rows(file: TextIO, rows: Iterable[Sequence[object]]) -> None:
    plain, quoted = csv.writer(file), csv.writer(file, quoting=csv.QUOTE_ALL)
    for row in rows:
        splits = _SPLITS.search("".join([cell for cell in row if isinstance(cell, str)]))
        (quoted if splits else plain).writerow(row)
