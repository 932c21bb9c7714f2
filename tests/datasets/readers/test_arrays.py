import contextlib
import struct
import subprocess
import sys
import zipfile
import zlib

import h5py
import numpy as np
import pytest
from capped import capped
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.io import savemat
from scipy.sparse import csc_array

from fewface.datasets import file_memo
from fewface.datasets.content import read_dataset_vectors, read_record_images
from fewface.errors import InputError
from fewface.imaging.decode import read_image

IMAGES = np.random.default_rng(0).integers(0, 256, (12, 8, 8), dtype=np.uint8)
IMAGES[0, 0, :2] = 0, 255
TALL = IMAGES[:, :, :6]
COLOUR = np.stack([TALL, TALL // 2, 255 - TALL], axis=-1)
FEA = IMAGES.transpose(0, 2, 1).reshape(12, -1)  # MATLAB's order: column by column
GND = np.repeat([1.0, 2.0, 10.0], 4)[:, None]
NAMES = ["Al"] * 4 + ["Bo Ng"] * 4 + ["Zoë"] * 4
VECTORS = np.random.default_rng(1).normal(size=(12, 16)).astype(np.float32)


def cell(items):
    return np.fromiter(items, object)[:, None]


def save_hdf5(path, variables):
    """Write as MATLAB does with -v7.3: axes reversed, text as UTF-16, cells as references."""

    def put(name, value):
        if isinstance(value, csc_array):
            node = file.create_group(name)
            node.attrs["MATLAB_sparse"] = value.shape[0]
            node.update(data=value.data, ir=value.indices.astype("u8"), jc=value.indptr.astype("u8"))
            return node
        array, kind = np.asarray(value), "double"
        if array.dtype.kind == "U":
            lines = [line.ljust(array.itemsize // 4) for line in array.ravel()]
            array, kind = np.array([list(map(ord, line)) for line in lines], "u2"), "char"
        elif array.dtype.kind == "O":
            cells = [put(f"#refs#/{name}{number}", each).ref for number, each in enumerate(array.flat)]
            array, kind = np.array(cells, h5py.ref_dtype).reshape(array.shape), "cell"
        node = file.create_dataset(name, data=np.atleast_2d(array).T, compression="gzip")
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            put(name, value)


@pytest.fixture(params=["6", "7", "7.3"])
def mat(request, listed, tmp_path):
    def listing(**variables):
        if request.param == "7.3":
            save_hdf5(tmp_path / "set.mat", variables)
        else:
            savemat(tmp_path / "set.mat", variables, do_compression=request.param == "7")
        return listed("set.mat")

    return listing


@pytest.fixture
def npz(listed, tmp_path):
    def listing(**variables):
        np.savez(tmp_path / "set.npz", **variables)
        return listed("set.npz")

    return listing


def pictures(listing):
    contents = dict(read_record_images(listing, listing.records))
    rgb = np.array([read_image(contents[record]) for record in listing.records])
    return rgb[..., 0] if (rgb == rgb[..., :1]).all() else rgb


def people(listing):
    return [record.person for record in listing.records]


def test_square_rows_become_upright_images_and_stay_rows(mat):
    for fea in (FEA, FEA.astype(float), FEA / 255, FEA.T, FEA * 257.0, FEA / 2000, csc_array(FEA * 1.0)):
        listing = mat(fea=fea, gnd=GND)
        assert people(listing) == ["1"] * 4 + ["2"] * 4 + ["10"] * 4
        assert np.array_equal(pictures(listing), IMAGES)
    assert np.array_equal(read_dataset_vectors(mat(fea=FEA / 255, gnd=GND)), (FEA / 255).astype(np.float32))


def test_version_4_is_read(listed, tmp_path):
    savemat(tmp_path / "set.mat", {"fea": FEA, "gnd": GND}, format="4")
    assert np.array_equal(pictures(listed("set.mat")), IMAGES)


def test_a_height_declares_pictures(mat, npz):
    assert np.array_equal(pictures(mat(fea=FEA[:, :48], gnd=GND, height=8)), TALL)
    assert np.array_equal(pictures(mat(fea=FEA / 64 - 2, gnd=GND, height=8)), IMAGES)
    assert np.array_equal(pictures(npz(X=TALL.reshape(12, -1), y=NAMES, height=8)), TALL)


def test_vectors_are_used_as_they_are(mat, npz):
    for save, name, rows in [
        (mat, "fea", VECTORS),
        (mat, "fea", FEA[:, :48]),
        (mat, "X", np.abs(VECTORS)),
        (npz, "X", FEA),
        (npz, "X", VECTORS.reshape(12, 4, 4)),
    ]:
        listing = save(**{name: rows[::-1], "gnd": GND[::-1]})
        assert (listing.has_pictures, listing.has_rows) == (False, True)
        by_person = rows.reshape(3, 4, -1)[:, ::-1].reshape(12, -1)
        assert read_dataset_vectors(listing).dtype == np.float32
        assert np.array_equal(read_dataset_vectors(listing), by_person)
    with pytest.raises(InputError, match="vectors, not pictures"):
        pictures(listing)


def test_stacks_and_labels_come_in_any_form_under_any_names(mat, npz):
    for save, stack, labels, expected in [
        (mat, TALL.transpose(1, 2, 0), np.array(NAMES), TALL),
        (mat, TALL.transpose(1, 2, 0)[:, :, None] / 255, cell(NAMES), TALL),
        (mat, TALL, cell(NAMES).T, TALL),
        (mat, COLOUR.transpose(1, 2, 3, 0), cell(NAMES), COLOUR),
        (mat, cell(TALL), cell(NAMES), TALL),
        (npz, TALL, np.char.encode(NAMES), TALL),
        (npz, COLOUR.transpose(0, 3, 1, 2), NAMES, COLOUR),
    ]:
        listing = save(faces=stack, who=labels, year=2024)
        assert (people(listing), listing.has_rows) == (NAMES, False)
        assert np.array_equal(pictures(listing), expected)


def test_an_ambiguous_stack_follows_its_formats_convention(mat, npz):
    assert np.array_equal(pictures(mat(X=IMAGES[:8].transpose(1, 2, 0), y=GND[:8])), IMAGES[:8])
    assert np.array_equal(pictures(npz(X=IMAGES[:8], y=GND[:8])), IMAGES[:8])


def test_roles_and_tags(npz):
    roles, tags = ["Train", "gallery", "test", "unknown"], ["", "", "hat|dark", ""]
    listing = npz(X=VECTORS[:4], y=["a", "b", "a", "a"], roles=roles, tags=tags)
    assert [(r.name, r.person, r.role, r.tags, r.stranger) for r in listing.records] == [
        ("row 1", "a", "gallery", (), False),
        ("row 3", "a", "probe", ("dark", "hat"), False),
        ("row 2", "b", "gallery", (), False),
        ("row 4", "unknown/a", "probe", (), True),
    ]


def test_x_with_gnd_is_preferred_to_other_variables(mat, npz):
    for save in (mat, npz):
        assert np.array_equal(read_dataset_vectors(save(X_noisy=VECTORS + 1, X=VECTORS, gnd=GND)), VECTORS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels.txt", "\n".join(NAMES)),
        ("X_test.txt", "\r\n".join(["Label", *NAMES, ""])),
        ("X_test-labels.csv", "\n".join([",person", *(f"{n},{name}" for n, name in enumerate(NAMES))])),
        ("test_labels.txt", "\n".join(f"{n}.jpg\t{name}" for n, name in enumerate(NAMES))),
        ("y_test.npy", NAMES),
    ],
    ids=range(5),
)
def test_an_npy_file_takes_the_labels_beside_it(listed, tmp_path, name, content):
    np.save(tmp_path / "X_test.npy", VECTORS)
    np.save(tmp_path / "y_train.npy", GND)
    np.save(tmp_path / name, content) if name.endswith(".npy") else (tmp_path / name).write_text(
        content, "utf-8"
    )
    listing = listed("X_test.npy")
    assert people(listing) == NAMES
    assert np.array_equal(read_dataset_vectors(listing), VECTORS)


def test_editing_the_labels_of_an_npy_file_changes_its_digest(listed, tmp_path, monkeypatch):
    monkeypatch.setattr(file_memo, "SETTLE_NS", 0)
    np.save(tmp_path / "rows.npy", VECTORS)
    (tmp_path / "labels.txt").write_text("\n".join(NAMES), "utf-8")
    before = listed("rows.npy").labelled_digest
    (tmp_path / "labels.txt").write_text("\n".join(["Ng, Cy", *NAMES[1:]]), "utf-8")
    assert listed("rows.npy").labelled_digest != before
    assert "Ng, Cy" in people(listed("rows.npy"))


@pytest.mark.parametrize(
    ("rows", "files", "cause"),
    [
        (VECTORS, {}, "has no labels"),
        (VECTORS, {"labels.txt": b""}, "holds no labels"),
        (VECTORS, {"labels.txt": b"a\nb"}, "each of the 2 labels"),
        (VECTORS, {"labels.txt": b"a", "y.csv": b"a"}, r"could be in labels\.txt or y\.csv"),
        (VECTORS, {"y.npy": b"a"}, r"y\.npy is damaged"),
        (cell([{}, {}]), {"labels.txt": b"a\nb"}, "Python objects"),
    ],
)
def test_an_npy_file_without_fitting_labels_is_refused(listed, write, tmp_path, rows, files, cause):
    np.save(write(tmp_path, files) / "rows.npy", rows)
    with pytest.raises(InputError, match=cause):
        listed("rows.npy")


def test_a_hash_follows_the_row_and_the_picture(mat):
    first, nudged = mat(fea=FEA * 1.0, gnd=GND), FEA * 1.0
    nudged[5, 0] += 0.25  # too little to change a pixel
    changed = set(mat(fea=nudged, gnd=GND).records) - set(first.records)
    assert [record.name for record in changed] == ["row 6"]
    with pytest.raises(InputError, match=r"changed .*: row 6\."):
        read_dataset_vectors(first)
    assert not set(mat(fea=FEA * 1.0, gnd=GND, height=4).records) & set(first.records)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        (
            {"a": FEA, "b": TALL, "c": GND},
            r"(?s)several.*a: \(12, 64\) uint8.*b: \(12, 8, 6\).*c: \(12, 1\) float64",
        ),
        ({"a": FEA}, r"(?s)no rows or images with a label.*a: \(12, 64\)"),
        ({"fea": FEA[:5], "gnd": GND}, "each of the 12 labels"),
        ({"fea": FEA, "gnd": np.eye(12)}, "one label for each image"),
        ({"fea": FEA, "gnd": GND, "height": 7}, "height 7"),
        ({"fea": FEA, "gnd": GND, "roles": np.array(["train"])}, "12 values in roles"),
        ({"fea": FEA, "gnd": np.where(GND == 2, np.nan, GND)}, "row 5: the person is empty"),
        ({"X": [[1, 2], [np.nan, 0], [0, 1e300]], "y": [1, 2, 3]}, r"1:\n  row 2: .*finite.*\n  row 3"),
    ],
)
def test_wrong_variables_are_named(variables, cause, mat):
    with pytest.raises(InputError, match=cause):
        mat(**variables)


def test_objects_are_never_unpickled(npz, tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    with pytest.raises(InputError, match=r"(?s)dtype=str.*y: \(12, 1\) Python objects"):
        npz(X=VECTORS, y=cell([Trap()] * 12))
    assert people(npz(X=VECTORS, y=NAMES, more=cell([Trap()]))) == NAMES
    assert not (tmp_path / "sprung").exists()


def test_an_unneeded_matlab_object_is_skipped(listed, tmp_path):
    """`scipy.io.whosmat` fails on such a file."""

    def element(element_type, data):
        return struct.pack("<II", element_type, len(data)) + data + bytes(-len(data) % 8)

    flags = element(6, struct.pack("<II", 17, 0))
    matlab_object = element(14, flags + element(1, b"notes") + element(1, b"MCOS") + element(1, b"string"))
    savemat(path := tmp_path / "set.mat", {"X": VECTORS, "y": cell(NAMES)})
    path.write_bytes(path.read_bytes() + matlab_object)
    assert people(listed("set.mat")) == NAMES


@pytest.mark.parametrize("way", ["link", "virtual", "raw"])
def test_other_files_are_never_read(way, listed, tmp_path):
    save_hdf5(tmp_path / "other.mat", {"X": VECTORS})
    save_hdf5(tmp_path / "set.mat", {"y": GND})
    other = str(tmp_path / "other.mat")
    with h5py.File(tmp_path / "set.mat", "a") as file:
        if way == "link":
            file["X"] = h5py.ExternalLink(other, "X")
        elif way == "raw":
            file.create_dataset("X", (16, 12), "u1", external=[(other, 0, 192)])
        else:
            layout = h5py.VirtualLayout((16, 12), "f4")
            layout[:] = h5py.VirtualSource(other, "X", (16, 12))
            file.create_virtual_dataset("X", layout)
    with pytest.raises(InputError, match="other files"):
        listed("set.mat")


@pytest.mark.parametrize("name", ["set.mat", "set.npz"])
def test_a_damaged_file_is_named(name, listed, tmp_path):
    (tmp_path / name).write_text("not arrays")
    with pytest.raises(InputError, match=f"{name} is damaged"):
        listed(name)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(st.integers(16, 70), st.sampled_from([0, 1, 4]), st.sampled_from([0, 1, 5, 8, 14, 255]))
def test_an_altered_header_is_refused_or_read_but_never_crashes(listed, tmp_path, element, byte, value):
    savemat(path := tmp_path / "set.mat", {"y": cell("abc"), "X": csc_array(np.eye(3, 4))})
    content = bytearray(path.read_bytes())
    content[min(8 * element + byte, len(content) - 1)] = value
    path.write_bytes(content)
    with contextlib.suppress(InputError):
        assert len(listed("set.mat").records) == 3


def test_a_file_is_listed_from_the_cache_without_numpy(npz, tmp_path, monkeypatch):
    monkeypatch.setattr(file_memo, "SETTLE_NS", 0)
    digest = npz(X=VECTORS, y=NAMES).labelled_digest
    code = (
        "import sys, pathlib; from fewface.datasets.catalog import list_dataset; here = pathlib.Path.cwd();"
        "print(list_dataset('set.npz', here, here / 'cache').labelled_digest, 'numpy' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=tmp_path)
    assert output.split() == [digest, "False"]


def test_small_files_that_expand_are_refused_from_their_headers(tmp_path):
    wide = 10**8

    def widened(name, fea):
        savemat(tmp_path / name, {"gnd": GND, "fea": fea})
        content = (
            (tmp_path / name).read_bytes().replace(struct.pack("<ii", 1, 7), struct.pack("<ii", 12, wide))
        )
        start = 136 + struct.unpack_from("<I", content, 132)[0]
        packed = zlib.compress(content[start:])
        (tmp_path / name).write_bytes(content[:start] + struct.pack("<II", 15, len(packed)) + packed)

    widened("packed.mat", np.zeros((1, 7)))
    widened("cells.mat", cell(range(7)).T)
    widened("inside-a-cell.mat", cell([np.zeros((1, 7))]))
    sparse = csc_array(([1.0], ([0], [0])), (wide, 12))
    savemat(tmp_path / "sparse.mat", {"fea": sparse, "gnd": GND})
    savemat(tmp_path / "sparse-4.mat", {"fea": sparse, "gnd": GND}, format="4")
    save_hdf5(tmp_path / "sparse-7.3.mat", {"fea": sparse, "gnd": GND})
    for name, shape, chunks in [("chunked.mat", (wide, 12), True), ("crumbs.mat", (10**6, 12), (1, 1))]:
        save_hdf5(tmp_path / name, {"gnd": GND})
        with h5py.File(tmp_path / name, "a") as file:
            file.create_dataset("fea", shape, "f4", chunks=chunks)
    np.savez_compressed(tmp_path / "rows.npz", X=np.zeros((10**6, 2), "u1"), y=np.zeros(10**6, "u1"))
    with zipfile.ZipFile(tmp_path / "wide.npz", "w") as archive, archive.open("X.npy", "w") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f4", "fortran_order": False, "shape": (12, wide)}
        )

    paths = sorted(tmp_path.iterdir())
    imports = "from fewface.datasets import catalog; from fewface.datasets.readers import arrays, matlab_hdf5"
    output = capped(imports, "catalog.list_dataset(path.name, path.parent, path.parent).digest", paths, 60)
    assert [line for line in output if "The limit is 256 MB or 100 times" not in line] == []
    assert len(output) == 10
