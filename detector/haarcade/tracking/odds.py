"""Every tuning value that depends on the model's scores.

Each is a factor on the odds of the detector's threshold, so it means the same for any threshold.
"""

HINT = 1 / 200
"""Found by the sweep, this earns a close look."""
FAINT = 1 / 20
"""This keeps a track going, but cannot confirm one."""
SURE = 8
"""This confirms a track even where the picture has never changed."""
