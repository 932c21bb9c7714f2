"""The catalogue of pretrained face models, with their files, checksums and licence terms."""

from typing import NamedTuple

from fewface.errors import InputError, suggest

HUGGING_FACE_URL = "https://huggingface.co"
_DLIB_MODELS_URL = "https://github.com/davisking/dlib-models/raw/master"


class ModelFile(NamedTuple):
    """One file of a face model. `sha256` and `size` describe it after any decompression."""

    name: str
    url: str
    sha256: str
    size: int  # In bytes.
    optional: bool = False  # Whether the model can be used without this file.


class FaceModel(NamedTuple):
    """A pretrained face model that `fewface models get` can set up."""

    name: str  # This is also the `kind` of the input that runs the model, if it `identifies`.
    title: str  # `fewface models` prints this and the next two, each followed by a full stop.
    terms: str
    accuracy: str
    detector: str  # The name of the detector that comes with the model.
    files: tuple[ModelFile, ...]
    identifies: bool = True  # Whether it has a network that gives embeddings, besides its detector.
    package: str = "onnxruntime"  # The module that must be importable to run the model.
    install: str = ""  # The commands that install that module.

    @property
    def environment_variable(self) -> str:
        """Return the name of the environment variable that may point to a folder of the model's files."""
        return f"FEWFACE_{self.name.upper()}"


def _opencv_file(repository: str, name: str, sha256: str, size: int) -> ModelFile:
    return ModelFile(name, f"{HUGGING_FACE_URL}/opencv/{repository}/resolve/main/{name}", sha256, size)


def _dlib_file(name: str, sha256: str, size: int, optional: bool = False) -> ModelFile:
    return ModelFile(name, f"{_DLIB_MODELS_URL}/{name}.bz2", sha256, size, optional)


YUNET = FaceModel(
    name="yunet",
    title="OpenCV's YuNet detector alone, for `--detector yunet` and for aligning the faces of an ONNX model",
    terms="MIT",
    accuracy="It finds faces, and does not identify them. `fewface docs face-finding` has its figures",
    detector="yunet",
    files=(
        _opencv_file(
            "face_detection_yunet",
            "face_detection_yunet_2023mar.onnx",
            "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
            232_589,
        ),
    ),
    identifies=False,
)

SFACE = FaceModel(
    name="sface",
    title="OpenCV's YuNet detector and SFace network. Recommended: it needs no other package",
    terms="YuNet: MIT. SFace: Apache-2.0",
    accuracy="OpenCV quotes 99.60% on LFW's pairs. In fewface it is unmeasured",
    detector="yunet",
    files=(
        *YUNET.files,
        _opencv_file(
            "face_recognition_sface",
            "face_recognition_sface_2021dec.onnx",
            "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
            38_696_353,
        ),
    ),
)

DLIB = FaceModel(
    name="dlib",
    title="dlib's face detectors, five-point landmark model and ResNet",
    terms="The weights are in the public domain. The library has the Boost licence",
    accuracy="Its author quotes 99.13% on LFW's pairs. fewface's own figures are measured with it",
    detector="dlib",
    files=(
        _dlib_file(
            "shape_predictor_5_face_landmarks.dat",
            "c4b1e9804792707d3a405c2c16a80a20269e6675021f64a41d30fffafbc41888",
            9_150_489,
        ),
        _dlib_file(
            "dlib_face_recognition_resnet_model_v1.dat",
            "55533b28a95800a551ba546ba62fe69625c7e95a7061c338adffead08719da30",
            22_466_066,
        ),
        _dlib_file(
            "mmod_human_face_detector.dat",
            "be467b1a76f482693de3b0f6a1ff91d092319be71523d4d4b0628f6a53fcb87a",
            729_940,
            optional=True,
        ),
    ),
    package="dlib",
    install="`pip install dlib`, which compiles it and so needs CMake and a C++ compiler, "
    "or `conda install -c conda-forge dlib`",
)

MODELS = {model.name: model for model in (SFACE, DLIB, YUNET)}


def model_by_name(name: str) -> FaceModel:
    """Return the model of this name, in any letter case. Raise `InputError` if there is none."""
    if name.casefold() not in MODELS:
        raise InputError(f"There is no model {name!r}. {suggest(name, MODELS)}")
    return MODELS[name.casefold()]
