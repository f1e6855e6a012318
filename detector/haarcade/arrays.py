"""Short names for the array types that the packages pass around."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Pixels = NDArray[np.uint8]
Floats = NDArray[np.float32]
Record = Any
"""One element of a structured array, inside a kernel."""
ChannelOrder = Literal["bgr", "rgb"]
