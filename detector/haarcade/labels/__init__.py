"""Label formats: a module for each, which reads and writes plain records."""

from haarcade.labels.reading import read_labels
from haarcade.labels.records import Box, LabelSet, Picture, Sidecar
from haarcade.labels.registry import WRITTEN_FORMATS

__all__ = ["WRITTEN_FORMATS", "Box", "LabelSet", "Picture", "Sidecar", "read_labels"]
