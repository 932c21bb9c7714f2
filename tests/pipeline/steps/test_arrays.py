"""The writers of the arrays that steps pass to each other."""

import errno
import io
from pathlib import Path

import numpy as np
import pytest

from fewface.pipeline.steps.shared import arrays

WRITERS = {
    "at once": lambda folder, array: arrays.save(folder, rows=array),
    "streamed": lambda folder, array: arrays.save_streamed(folder, "rows", len(array), array),
}


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("n_rows", [1, 10_000])
@pytest.mark.parametrize("writer", WRITERS)
def test_a_full_disk_raises_the_operating_systems_error(tmp_path, writer, n_rows):
    (tmp_path / "rows.npy").symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space left") as raised:
        WRITERS[writer](tmp_path, np.ones((n_rows, 8)))
    assert raised.value.errno == errno.ENOSPC


def test_a_disk_that_fills_up_after_the_header_raises_the_operating_systems_error(tmp_path):
    """A limit on a file's size stands for the disk. /dev/full fails too early to reach NumPy's own writer."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(OSError, match="File too large"):
            arrays.save(tmp_path, rows=np.ones((10_000, 8)))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("value", ["text", [], np.eye(3)[:, :2], np.arange(6).reshape(2, 3).T])
def test_a_saved_file_is_the_one_that_numpy_writes(tmp_path, value):
    np.save(expected := io.BytesIO(), value)
    arrays.save(tmp_path, value=value)
    assert (tmp_path / "value.npy").read_bytes() == expected.getvalue()
