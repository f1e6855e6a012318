"""Opening files and streams for reading, alike on every PyAV that we support."""

from collections.abc import Mapping
from fractions import Fraction
from typing import IO, Any

import av
from av.container import InputContainer

# Cameras write tags in any encoding. From version 19 PyAV tolerates that, and has no such option.
_TOLERANT: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}
)


def open_container(
    source: str | IO[bytes],
    options: Mapping[str, str],
    timeout: tuple[float, float] | None = None,
) -> InputContainer:
    """Open a path, an address or a pipe. `timeout` is seconds to open, and for each read."""
    container: InputContainer = av.open(
        source, "r", container_options=dict(options), timeout=timeout, **_TOLERANT
    )
    return container


def as_fraction(ratio: Any) -> Fraction:
    """PyAV gives a Fraction or a type of its own, and None or 0 for a ratio that is unknown."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio else Fraction(0)
