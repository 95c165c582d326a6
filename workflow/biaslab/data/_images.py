"""Read an image file as a viewer shows it."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from biaslab._errors import UserError

if TYPE_CHECKING:
    from PIL.Image import Image


def read_image(path: Path) -> "Image":
    """Upright, in 8-bit RGB, and on white where it is transparent."""
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as image:
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            return _as_rgb(image)
    except FileNotFoundError:
        raise UserError(f"The image {path} does not exist. Restore it.") from None
    except Image.UnidentifiedImageError:
        reason = "it is empty, or in no format that Pillow knows"
    # Pillow's decoders raise all of these on damaged files.
    except (OSError, SyntaxError, ValueError, EOFError, Image.DecompressionBombError) as error:
        reason = str(error).rstrip(".")
    raise UserError(f"The image {path} cannot be read: {reason}. Replace it or remove it.")


def _as_rgb(image: "Image") -> "Image":
    from PIL import Image

    if image.mode[0] in "IF":
        # Pillow's own conversion clips at 255, which turns a 16-bit image white.
        full = 1 if image.mode == "F" else 65535
        values = np.asarray(image, np.float32)
        if not ((values >= 0) & (values <= full)).all():
            raise ValueError(f"its values are not all between 0 and {full}, so black is unknown")
        image = Image.fromarray(np.rint(values * (255 / full)).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
