"""How a run is going, and how it went."""

from dataclasses import dataclass, field
from pathlib import Path

LISTED_FOR_REVIEW = 10


@dataclass
class Summary:
    output: Path
    files: int = 0
    """Photos and videos under the inputs."""
    annotated: int = 0
    reused: int = 0
    """Left as an earlier run made them."""
    failures: list[str] = field(default_factory=list)
    """For each file that failed, its path and the cause."""
    passed_over: int = 0
    """Hidden files and folders, and files of other kinds."""
    detections: int = 0
    without_detections: int = 0
    doubtful: int = 0
    """Files that have detections and a flag."""
    notes: list[str] = field(default_factory=list)
    """What the user should know about the output folder."""
    review: list[str] = field(default_factory=list)
    """The riskiest few of the flagged files, each with its reasons."""

    @property
    def finished(self) -> int:
        return self.annotated + self.reused + len(self.failures)
