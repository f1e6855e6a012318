"""The values that depend on the face model. `scripts/tune_redaction.py` shows how to set them.

Odds are a score over one minus that score, and are given here as multiples of a threshold's.
"""

from typing import NamedTuple

from haarcade.engine import PresetName


class Tuning(NamedTuple):
    preset: PresetName = "thorough"
    """A redaction's, whatever was asked for."""
    min_size: float = 16
    """A redaction's by default, unless the model's own range starts lower."""
    odds: float = 0.3
    """A redaction's threshold. A face left showing costs more than a patch covered for nothing."""
    crowd_gain: float = 10_000
    """The odds needed fall by this, times the share of the photo under faces of a like size..."""
    crowd_odds: float = 1 / 100
    """...but no lower than these..."""
    small_share: float = 0.014
    """...nor than the box's own share of the photo over this: a false cover harms by its area."""
    large_share: float = 0.03
    """Past this share the odds needed grow with it, up to those of an ordinary search."""
    near_miss_odds: float = 1 / 10
    """The least for a candidate to be kept as a near miss."""
    near_miss_risk: float = 0.3
    """What one just under the threshold adds to a picture's risk. Others go by their odds."""
    small_face: float = 32
    """Faces lower than this, in pixels, or under the threshold, tend to have missed neighbours."""
    small_face_risk: float = 0.05
    """What each of them adds to a picture's risk."""
    flagged_risk: float = 0.3
    """A picture is flagged from this risk up."""


TUNING = Tuning()
