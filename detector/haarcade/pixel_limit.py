"""How large a photo may be. Apart from `media`, whose import waits for OpenCV."""

import warnings

from PIL import Image

MAX_PIXELS = 250_000_000


def raise_pillows_limit() -> None:
    """It is a setting of the whole process, so only our own program does this."""
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS
    warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # Those are refused anyway.


def over_limit(pixels: int) -> str:
    return f"over the limit of {pixels / 1e6:.3g} megapixels; scale it down first"
