import io
import struct
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pillow_heif
import pytest
from capped import capped
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

from fewface.errors import InputError
from fewface.imaging import decode
from fewface.imaging.decode import read_image

PLAIN = Image.fromarray(np.random.default_rng(0).integers(0, 256, (3, 4, 3), dtype=np.uint8)).resize((96, 64))
GREY = PLAIN.convert("L")


def saved(image, kind, **options):
    stream = io.BytesIO()
    if kind == "HEIF":  # fewface's own library only decodes.
        pillow_heif.from_pillow(image).save(stream, **options)
    else:
        image.save(stream, kind, **options)
    return stream.getvalue()


def mean_error(content, expected=PLAIN):
    pixels = read_image(content)
    assert (pixels.dtype, pixels.shape) == (np.uint8, (expected.height, expected.width, 3))
    return np.abs(pixels.astype(int) - np.asarray(expected.convert("RGB"))).mean()


@pytest.mark.parametrize(
    ("mode", "kind", "tolerance"),
    [
        *[("RGB", kind, 0) for kind in ("PNG", "BMP", "PPM", "TIFF", "JPEG2000")],
        *[("RGB", kind, 5) for kind in ("JPEG", "WEBP", "HEIF", "AVIF")],
        ("RGBA", "PNG", 0),
        ("CMYK", "TIFF", 0),
        ("CMYK", "JPEG", 5),
        ("P", "PNG", 6),
        ("P", "GIF", 6),
    ],
)
def test_every_format_reads_as_the_plain_image(mode, kind, tolerance):
    assert mean_error(saved(PLAIN.quantize() if mode == "P" else PLAIN.convert(mode), kind)) <= tolerance


@pytest.mark.parametrize(
    ("dtype", "white", "kind"),
    [
        ("<u2", 65535, "PNG"),
        ("<u2", 65535, "PPM"),
        (">u2", 65535, "TIFF"),
        ("<u2", 255, "PNG"),
        ("f4", 1, "TIFF"),
    ],
)
def test_deep_grey_is_scaled_not_clipped(dtype, white, kind):
    deep = (np.asarray(GREY) * (white / 255)).astype(dtype)
    assert mean_error(saved(Image.fromarray(deep), kind), GREY) == 0


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(2, "FLIP_LEFT_RIGHT"), (3, "ROTATE_180"), (6, "ROTATE_90"), (8, "ROTATE_270")],
)
def test_exif_rotation_is_undone(kind, orientation, stored):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    assert mean_error(saved(PLAIN.transpose(Image.Transpose[stored]), kind, exif=exif.tobytes())) < 5


@pytest.mark.parametrize("kind", ["MPO", "GIF", "TIFF"])
def test_the_first_of_several_pictures_counts(kind):
    assert mean_error(saved(PLAIN, kind, save_all=True, append_images=[ImageOps.invert(PLAIN)])) < 6


def test_what_is_transparent_is_white():
    image = PLAIN.copy()
    image.putalpha(0)
    assert (read_image(saved(image, "PNG")) == 255).all()


@pytest.mark.parametrize("kind", ["JPEG", "BMP"])
def test_a_large_photo_is_halved(kind):
    assert mean_error(saved(PLAIN.resize((4100, 64)), kind), PLAIN.resize((1025, 16))) < 12


@given(st.sampled_from(["JPEG", "PNG", "PPM", "BMP", "GIF", "TIFF", "WEBP"]), st.floats(0, 0.95))
def test_a_truncated_file_is_never_decoded(kind, share):
    content = saved(PLAIN, kind)
    with pytest.raises(InputError):
        read_image(content[: int(share * len(content))])


@pytest.mark.parametrize("ending", [bytes(9000), b"\xff\xd9"], ids=["padded", "closed"])
def test_a_truncated_jpeg_is_refused_however_it_ends(ending):
    with pytest.raises(InputError, match="truncated"):
        read_image(saved(PLAIN, "JPEG")[:-300] + ending)


@pytest.mark.parametrize("progressive", [False, True])
def test_a_whole_jpeg_may_be_grey_and_have_a_trailer(progressive):
    framed = ImageOps.expand(PLAIN, 32, (128, 128, 128))
    assert mean_error(saved(framed, "JPEG", progressive=progressive) + b"a video follows", framed) < 5


def test_converted_line_ends_are_refused():
    content = b"P5\n3 1\n255\n\1\n\2"
    assert read_image(content)[0, :, 0].tolist() == [1, 10, 2]
    with pytest.raises(InputError, match="longer than its header"):
        read_image(content.replace(b"\n", b"\r\n"))


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("side", "limit"), [(17_290, "200 megapixels for PNG"), (60_000, "50 to 300 megapixels")]
)
def test_too_many_pixels_are_refused_from_the_header(side, limit):
    content = saved(GREY, "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    with pytest.raises(InputError, match=limit):
        read_image(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.jpg cannot be read: No such file"):
        read_image(tmp_path / "gone.jpg")


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "I;16"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_strips_give_the_pixels_of_the_whole(mode, orientation, monkeypatch):
    monkeypatch.setattr(decode, "MAX_SIDE", 32)
    monkeypatch.setattr(decode, "_STRIP_PIXELS", 700)
    image = PLAIN.resize((101, 67))
    image = image.convert("L").convert(mode) if mode == "I;16" else image.convert(mode)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    content = saved(image, "PNG", exif=exif)
    whole = ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGB").reduce(4)
    assert np.array_equal(read_image(content), whole)


def exif_block(*tags):
    """Return an EXIF block with these (tag, type, count, value) entries, however wrong they are."""
    entries = b"".join(struct.pack("<HHI4s", *tag) for tag in tags)
    return b"Exif\0\0II*\0\x08\0\0\0" + struct.pack("<H", len(tags)) + entries + bytes(4)


TURNED = (274, 3, 1, b"\6")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    "tags",
    [
        [TURNED, (282, 2, 3, b"72")],  # A resolution as text.
        [TURNED, (282, 2, 2, b"7"), (296, 3, 1, b"\2")],  # One on which Pillow fails to open the file.
        [(271, 2, 40, b"\xff\xff"), TURNED],  # A maker's name that lies beyond the end.
        [(271, 2, 20, b"\xff\xff"), TURNED],  # A shorter one, at which Pillow stops reading tags.
        [TURNED, (34665, 2, 3, b"no")],  # Text in place of a pointer.
        [(274, 2, 2, b"6")],
        [(274, 1, 1, b"\6")],
    ],
)
def test_odd_exif_leaves_a_photo_readable_and_upright(kind, tags):
    assert mean_error(saved(PLAIN.transpose(Image.Transpose.ROTATE_90), kind, exif=exif_block(*tags))) < 5


def png_chunk(name, data, checksum=None):
    checksum = zlib.crc32(name + data) if checksum is None else checksum
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", checksum)


def broken_metadata():
    """Yield files of `PLAIN` whose pixels are sound and whose metadata is broken."""
    png, jpeg = saved(PLAIN, "PNG"), saved(PLAIN, "JPEG")
    for chunk in (
        png_chunk(b"tEXt", b"Title\0edited", checksum=0),
        png_chunk(b"iCCP", b"name\0\7unknown method"),
        png_chunk(b"zTXt", b"XMP\0\0" + zlib.compress(bytes(2_000_000))),
        png_chunk(b"pHYs", b"\1"),
        png_chunk(b"eXIf", b"not TIFF"),
    ):
        yield png[:33] + chunk + png[33:]
        yield png[:-12] + chunk + png[-12:]
    for marker, data in (
        (0xE2, b"ICC_PROFILE\0"),
        (0xE1, b"Exif\0\0junk"),
        (0xE2, b"MPF\0II"),
        (0xE0, b"JFIF"),
    ):
        yield jpeg[:2] + struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data + jpeg[2:]
    yield saved(PLAIN.convert("CMYK"), "JPEG", icc_profile=b"not a profile")
    tiff = saved(PLAIN, "TIFF", resolution=72, resolution_unit=3)
    yield tiff.replace(struct.pack("<HHI", 282, 5, 1), struct.pack("<HHI", 282, 2, 1))
    for kind in ("AVIF", "HEIF", "WEBP"):
        yield saved(PLAIN, kind, exif=exif_block((305, 2, 2, b"x"))).replace(
            b"*\0\x08\0\0\0", b"*\0\xff\xff\0\0"
        )
    yield saved(PLAIN, "AVIF", exif=exif_block((305, 2, 2, b"x"))).replace(b"II*\0", b"XX*\0")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_broken_metadata_never_makes_sound_pixels_damaged():
    assert max(map(mean_error, broken_metadata())) < 5


def test_damaged_pixels_are_refused_whatever_the_metadata():
    content = bytearray(saved(PLAIN, "PNG", exif=exif_block(TURNED)))
    content[-40] ^= 1
    with pytest.raises(InputError, match="damaged"):
        read_image(bytes(content))


def blank_png(width, height):
    """Return a transparent RGBA file, without ever holding its raster in memory."""
    packer = zlib.compressobj(1)
    data = b"".join(packer.compress(bytes(1 + 4 * width)) for _ in range(height)) + packer.flush()
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 6, 0, 0, 0))
    turn = png_chunk(b"eXIf", exif_block(TURNED)[6:])
    return b"\x89PNG\r\n\x1a\n" + header + turn + png_chunk(b"IDAT", data) + png_chunk(b"IEND", b"")


def test_under_a_memory_cap_one_raster_is_enough_and_a_lack_is_not_damage(tmp_path):
    files = {
        "100 MB": blank_png(6250, 4000),
        "200 MB": blank_png(10_000, 5000),
        "plain": saved(Image.new("L", (10_000, 10_000)), "JPEG"),
        "progressive": saved(Image.new("L", (10_000, 10_000)), "JPEG", progressive=True),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    paths = [tmp_path / name for name in files]
    outputs = capped("from fewface.imaging.decode import read_image", "read_image(path).shape", paths, 170)
    assert outputs[::2] == ["(1563, 1000, 3)", "(1250, 1250, 3)"]
    assert all("not enough memory" in line for line in outputs[1::2])


@pytest.mark.parametrize(("megapixels", "together"), [(0.01, 1), (0.02, 3), (200, 4)])
def test_threads_decode_together_only_what_fits(megapixels, together, monkeypatch):
    monkeypatch.setitem(decode.MAX_MEGAPIXELS, "PNG", megapixels)  # The picture has 0.006.
    meeting, inside, seen = threading.Barrier(together), [], []

    def pixels(image, exif, *_):
        inside.append(image)
        meeting.wait(timeout=30)
        image.resize((900, 900))  # This lets the other threads run.
        seen.append(len(inside))
        meeting.wait(timeout=30)
        inside.pop()

    monkeypatch.setattr(decode, "_upright_pixels", pixels)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(read_image, [saved(PLAIN, "PNG")] * 12))
    assert max(seen) == together
