"""The forms in which Python callers pass photos, and errors about very long inputs."""

import base64
import io
import traceback
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from fewface import Gallery
from fewface.cli import main
from fewface.errors import InputError
from fewface.gallery.images import to_decoder_input
from fewface.imaging.decode import UnreadableImage, read_image

from support import write_orl

NOISE = np.random.default_rng(0).integers(0, 256, (20, 30, 4), np.uint8)
BASE64 = base64.b64encode(NOISE.tobytes() * 50).decode()


@pytest.fixture(scope="module")
def enrolled(tmp_path_factory):
    """Return a gallery that was given open files and PIL images, and the path of a probe."""
    folder = write_orl(tmp_path_factory.mktemp("forms") / "photos", "abc", photos=[0, 1])
    gallery = Gallery()
    with (folder / "a/0.png").open("rb") as file:
        photos = {
            "a": file,
            "b": Image.open(folder / "b/0.png"),
            "c": [io.BytesIO((folder / "c/0.png").read_bytes())],
        }
        gallery.enroll(photos, method="lbp", crop="none")
    return gallery, folder / "b/1.png"


def test_every_form_of_a_photo_gets_the_same_answer(enrolled):
    gallery, path = enrolled
    expected = gallery.identify(path, closed_set=True) | {"image": None}
    assert (gallery.people, expected["label"]) == ({"a": 1, "b": 1, "c": 1}, "b")
    just_written = io.BytesIO()
    just_written.write(path.read_bytes())
    with path.open("rb") as file, Image.open(path) as image:
        for photo in (file, file, just_written, image, image.convert("RGB")):
            assert gallery.identify(photo, closed_set=True) == expected


@pytest.mark.parametrize(
    ("mode", "file_format"),
    [
        ("RGB", "JPEG"),
        ("CMYK", "JPEG"),
        ("RGB", "TIFF"),
        *((mode, "PNG") for mode in ("P", "RGBA", "LA", "1", "I;16")),
    ],
)
def test_a_pil_image_is_decoded_as_its_file_is(mode, file_format):
    exif = Image.Exif()
    exif[274] = 6  # The orientation: turned by a quarter.
    image = (
        Image.fromarray(NOISE[..., 0] * np.uint16(257))
        if mode == "I;16"
        else Image.fromarray(NOISE).convert(mode)
    )
    image.save(file := io.BytesIO(), file_format, exif=exif)
    expected = read_image(file.getvalue())
    assert expected.shape == (30, 20, 3)
    assert np.array_equal(read_image(to_decoder_input(Image.open(file))), expected)


def test_an_unusable_file_or_image_names_the_cause(enrolled):
    gallery, path = enrolled
    with path.open() as text, pytest.raises(InputError, match="mode 'rb'"):
        gallery.identify(text)
    with pytest.raises(InputError, match="closed file"):
        gallery.identify(text)
    with pytest.raises(InputError, match="damaged"):
        gallery.identify(Image.open(io.BytesIO(path.read_bytes()[:900])))
    with pytest.raises(InputError, match="is a data URI"):
        gallery.identify(f"data:image/png;base64,{BASE64}")


@pytest.mark.parametrize("text", [f"data:image/png;base64,{BASE64}", BASE64, "a b\n" * 50_000], ids=range(3))
def test_no_error_echoes_a_long_input(enrolled, fewface, empty, text):
    gallery, _ = enrolled
    calls = [gallery.identify, gallery.enroll, gallery.remove, gallery.save, Gallery.open]
    for call in [*calls, lambda photo: gallery.add("d", photo)]:
        with pytest.raises(InputError) as error:
            call(text)
        assert len("".join(traceback.format_exception(error.value))) < 4000
    gallery.save(Path("g"))
    for command in ("identify", "enroll"):
        assert len(fewface(command, text, fails=True)) < 4000
    assert len(CliRunner().invoke(main, ["compare", text]).output) in range(100, 4000)


@settings(max_examples=50, derandomize=True)
@given(st.text(min_size=1, max_size=20))
def test_a_message_keeps_a_short_input_and_the_ends_of_a_long_one(text):
    assert str(InputError(f"No {text!r} here.")) == f"No {text!r} here."
    for error in (
        InputError(f"No {text * 5000!r} here."),
        UnreadableImage(f"No {text * 5000!r}", "not here"),
    ):
        assert (str(error)[:3], str(error)[-5:]) == ("No ", "here.")
        assert len(str(error)) < 1600
