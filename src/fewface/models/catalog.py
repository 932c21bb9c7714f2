"""What each model consists of, and who publishes it."""

from typing import NamedTuple

from fewface.errors import InputError, suggest

HUB = "https://huggingface.co"
_DLIB_MODELS = "https://github.com/davisking/dlib-models/raw/master"


class File(NamedTuple):
    """`sha256` and `size` are those of the file once it is unpacked. An `extra` one may be missing."""

    name: str
    url: str
    sha256: str
    size: int
    extra: bool = False


class FaceModel(NamedTuple):
    """Its input has its `name` for a kind. `package` must be importable, and `install` says how."""

    name: str
    title: str
    terms: str
    accuracy: str
    detector: str
    files: tuple[File, ...]
    package: str = "cv2"
    install: str = ""

    @property
    def variable(self) -> str:
        """The environment variable that may name a folder of its files."""
        return f"FEWFACE_{self.name.upper()}"


def _opencv(repository: str, name: str, sha256: str, size: int) -> File:
    return File(name, f"{HUB}/opencv/{repository}/resolve/main/{name}", sha256, size)


def _dlib(name: str, sha256: str, size: int, extra: bool = False) -> File:
    return File(name, f"{_DLIB_MODELS}/{name}.bz2", sha256, size, extra)


SFACE = FaceModel(
    name="sface",
    title="OpenCV's YuNet detector and SFace network. Recommended: it needs no further install",
    terms="YuNet: MIT. SFace: Apache-2.0",
    accuracy="OpenCV quotes 99.60% on LFW's pairs. In fewface it is unmeasured",
    detector="yunet",
    files=(
        _opencv(
            "face_detection_yunet",
            "face_detection_yunet_2023mar.onnx",
            "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
            232_589,
        ),
        _opencv(
            "face_recognition_sface",
            "face_recognition_sface_2021dec.onnx",
            "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
            38_696_353,
        ),
    ),
)

DLIB = FaceModel(
    name="dlib",
    title="dlib's detectors, five points and ResNet",
    terms="The weights are in the public domain. The library has the Boost licence",
    accuracy="Its author quotes 99.13% on LFW's pairs. fewface's own figures are measured with it",
    detector="dlib",
    files=(
        _dlib(
            "shape_predictor_5_face_landmarks.dat",
            "c4b1e9804792707d3a405c2c16a80a20269e6675021f64a41d30fffafbc41888",
            9_150_489,
        ),
        _dlib(
            "dlib_face_recognition_resnet_model_v1.dat",
            "55533b28a95800a551ba546ba62fe69625c7e95a7061c338adffead08719da30",
            22_466_066,
        ),
        _dlib(
            "mmod_human_face_detector.dat",
            "4cb19393e2fbaf2b1609a9319ad5386618c886a6234ec1b971f3e87c85d87fe6",
            729_940,
            extra=True,
        ),
    ),
    package="dlib",
    install="`pip install dlib`, which compiles it and so needs CMake and a C++ compiler, "
    "or `conda install -c conda-forge dlib`",
)

MODELS = {model.name: model for model in (SFACE, DLIB)}


def model_named(name: str) -> FaceModel:
    if name.casefold() not in MODELS:
        raise InputError(f"There is no model {name!r}. {suggest(name, MODELS)}")
    return MODELS[name.casefold()]
