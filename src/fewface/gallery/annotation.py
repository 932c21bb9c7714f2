"""A copy of a photo with its answers drawn in."""

import itertools
from contextlib import suppress
from pathlib import Path

from matplotlib import get_data_path
from PIL import Image, ImageDraw, ImageFont

from fewface.files.atomic import replacing
from fewface.files.gitignore import keep_from_git
from fewface.gallery.identification import Answer
from fewface.imaging.decode import FINE_SIDE, read_photo
from fewface.reporting.tables.formats import printable

_OURS = b"marked by fewface"
_NAMED, _UNKNOWN = "#007a5e", "#b34700"
_LEAST_SIDE = 600  # a smaller photo is enlarged, so that the names can be read


class Marker:
    """Writes into one folder, which Git ignores. It replaces no file but an earlier call's marked copy."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._written = folder, set[Path]()

    def write(self, photo: Path, answers: list[Answer]) -> Path:
        names = (f"{photo.stem[:50]}-faces{f'-{n}' * (n > 1)}.jpg" for n in itertools.count(1))
        path = next(path for name in names if self._is_free(path := self._folder / name))
        keep_from_git(self._folder, "*-faces*.jpg", ".*.tmp")
        with replacing(path) as temporary:
            _marked(photo, answers).save(temporary, "JPEG", quality=90, comment=_OURS)
        self._written.add(path)
        return path

    def _is_free(self, path: Path) -> bool:
        with suppress(OSError), Image.open(path) as image:
            return image.info.get("comment") == _OURS and path not in self._written
        return not path.exists()


def _marked(photo: Path, answers: list[Answer]) -> Image.Image:
    rgb, reduction = read_photo(photo, FINE_SIDE)
    zoom, image = -(-_LEAST_SIDE // max(rgb.shape)), Image.fromarray(rgb)
    image = image.resize((zoom * image.width, zoom * image.height))
    unit, draw = max(image.size) / 400, ImageDraw.Draw(image)
    font = ImageFont.truetype(Path(get_data_path(), "fonts/ttf/DejaVuSans.ttf"), max(14, round(7 * unit)))
    for answer in reversed(answers):
        if answer["box"]:
            left, top, width, height = (value * zoom / reduction for value in answer["box"])
            colour, text = _NAMED if answer["label"] else _UNKNOWN, printable(answer["label"] or "unknown")
            draw.rectangle((left, top, left + width, top + height), outline=colour, width=max(2, round(unit)))
            across, down = font.getlength(text) + 2 * unit, 1.3 * font.size
            x, y = max(0, min(left, image.width - across)), min(top + height, image.height - down)
            draw.rectangle((x, y, x + across, y + down), colour)
            draw.text((x + unit, y + down / 2), text, "white", font, "lm")
    return image
