"""Saying what a file is, when it is not what was asked for."""

from pathlib import Path

from haarcade.labels.finding import is_image, suffix_of
from haarcade.labels.recognition import format_of
from haarcade.media.formats import VIDEO_SUFFIXES

UNREAD_LABELS = {
    "a spreadsheet (save it as CSV)": (".xlsx", ".xlsm", ".xls", ".ods", ".numbers"),
    "a MATLAB file": (".mat",),
    "a TensorFlow record": (".tfrecord", ".tfrecords", ".record"),
    "a binary table": (".parquet", ".feather", ".h5", ".hdf5", ".pkl", ".pickle", ".sqlite"),
}
"""Kinds of file that people keep labels in, and that no format reads."""
_KINDS = UNREAD_LABELS | {
    "an archive (unpack it)": (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar"),
    "a model or an array": (".npz", ".npy", ".pt", ".pth", ".onnx", ".weights", ".checkpoint"),
    "a document": (".pdf", ".doc", ".docx", ".odt", ".html", ".md"),
    "a file of positive samples": (".vec",),
    "JSON of an unknown layout": (".json", ".jsonl"),
    "XML of an unknown layout": (".xml",),
    "YAML of an unknown layout": (".yaml", ".yml"),
}


def describe(path: Path) -> str:
    """Return words that can follow "is"."""
    suffix = suffix_of(path.name)
    if is_image(path.name):
        return "an image"
    if suffix in VIDEO_SUFFIXES:
        return "a video"
    if format := format_of(path):
        return f"a label file ({format.title})"
    kinds = (kind for kind, suffixes in _KINDS.items() if suffix in suffixes)
    return next(kinds, "a file of an unknown kind" if path.stat().st_size else "empty")
