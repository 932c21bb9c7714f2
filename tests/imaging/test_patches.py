import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewface.errors import InputError
from fewface.imaging.patches import grid_cells, patch_rows

sides = st.integers(1, 20).flatmap(lambda side: st.tuples(st.just(side), st.integers(1, side)))


@given(sides, sides)
def test_cells_cover_every_pixel_once(down, across):
    shape, grid = zip(down, across, strict=True)
    covered = np.zeros(shape, dtype=int)
    cells = grid_cells(shape, grid)
    for cell in cells:
        covered[cell] += 1
    assert len(cells) == grid[0] * grid[1]
    assert (covered == 1).all()
    assert np.ptp([covered[cell].shape for cell in cells], axis=0).max() <= 1


@pytest.mark.parametrize(
    ("normalize", "expected"),
    [
        ("unit", lambda patch: patch / np.linalg.norm(patch)),
        ("zscore", lambda patch: (patch - patch.mean()) / patch.std()),
    ],
)
def test_each_patch_is_normalized_alone_and_then_padded(normalize, expected):
    image = np.random.default_rng(0).integers(256, size=(4, 5), dtype=np.uint8)
    rows = patch_rows(image[None], (2, 2), normalize)
    assert rows.dtype == np.float32
    patches = [image[:2, :2], image[:2, 2:], image[2:, :2], image[2:, 2:]]
    for row, patch in zip(rows.reshape(4, 6), patches, strict=True):
        np.testing.assert_allclose(row, np.pad(expected(patch).ravel(), (0, 6 - patch.size)), atol=1e-6)


@pytest.mark.parametrize(("level", "normalize"), [(0, "unit"), (0, "zscore"), (0.1, "zscore")])
def test_a_patch_without_content_is_zero(level, normalize):
    assert not patch_rows(np.full((1, 7, 7), level), (1, 2), normalize).any()


def test_bad_input_is_refused():
    images = np.ones((1, 4, 4))
    with pytest.raises(InputError, match="5x1 grid does not fit"):
        patch_rows(images, (5, 1), "unit")
    with pytest.raises(InputError, match="Did you mean 'zscore'"):
        patch_rows(images, (1, 1), "z-score")
    with pytest.raises(InputError, match="height, width"):
        patch_rows(images[0], (1, 1), "unit")
