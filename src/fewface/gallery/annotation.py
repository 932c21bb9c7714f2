"""Drawing each face's box and name into a copy of a photo, for ``identify --mark``."""

import math
from contextlib import suppress
from pathlib import Path

from matplotlib import get_data_path
from PIL import Image, ImageDraw, ImageFont

from fewface.files.atomic import atomic_write
from fewface.files.gitignore import make_ignored_folder
from fewface.gallery.identification import Answer
from fewface.imaging.decode import FINE_SIDE, read_photo
from fewface.reporting.tables.formats import printable

_JPEG_COMMENT = b"marked by fewface"  # It identifies the files that a later call may replace.
_ACCEPTED_COLOUR, _REJECTED_COLOUR = "#007a5e", "#b34700"
_MIN_LONG_SIDE = 600  # A smaller photo is enlarged to at least this many pixels, so that names can be read.


class PhotoAnnotator:
    """Writes annotated photos into one folder, which Git is told to ignore.

    It replaces only files that an earlier annotator wrote.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._written: set[Path] = set()

    def write(self, photo: Path, answers: list[Answer]) -> Path:
        """Write NAME-faces.jpg, with a number added if that name is taken, and return its path."""
        stem = f"{photo.stem[:50]}-faces"
        path, number = self._folder / f"{stem}.jpg", 1
        while not self._may_write(path):
            number += 1
            path = self._folder / f"{stem}-{number}.jpg"
        make_ignored_folder(self._folder, "*-faces*.jpg", ".*.tmp")
        with atomic_write(path) as temporary:
            _annotate(photo, answers).save(temporary, "JPEG", quality=90, comment=_JPEG_COMMENT)
        self._written.add(path)
        return path

    def _may_write(self, path: Path) -> bool:
        with suppress(OSError), Image.open(path) as image:
            return image.info.get("comment") == _JPEG_COMMENT and path not in self._written
        return not path.exists()


def _annotate(photo: Path, answers: list[Answer]) -> Image.Image:
    """Return the photo with a box around each face, and a name below it."""
    rgb, reduction = read_photo(photo, FINE_SIDE)
    zoom = math.ceil(_MIN_LONG_SIDE / max(rgb.shape))
    image = Image.fromarray(rgb).resize((zoom * rgb.shape[1], zoom * rgb.shape[0]))
    draw = ImageDraw.Draw(image)
    unit = max(image.size) / 400  # Lines and letters grow with the image.
    font = ImageFont.truetype(Path(get_data_path(), "fonts/ttf/DejaVuSans.ttf"), max(14, round(7 * unit)))
    for answer in reversed(answers):  # The main face is drawn last, on top of the others.
        if not answer["box"]:
            continue
        left, top, width, height = (value * zoom / reduction for value in answer["box"])
        colour = _ACCEPTED_COLOUR if answer["label"] else _REJECTED_COLOUR
        draw.rectangle((left, top, left + width, top + height), outline=colour, width=max(2, round(unit)))
        text = printable(answer["label"] or "unknown")
        label_width, label_height = font.getlength(text) + 2 * unit, 1.3 * font.size
        x = max(0, min(left, image.width - label_width))
        y = min(top + height, image.height - label_height)
        draw.rectangle((x, y, x + label_width, y + label_height), colour)
        draw.text((x + unit, y + label_height / 2), text, "white", font, "lm")
    return image
