"""The jobs that lead from a dataset to the rows that a method is given."""

import hashlib
import math
from pathlib import Path
from typing import Any

from fewface.config.params import ParamsFile
from fewface.config.schema import Dlib, Hog, Input, Onnx, Patches
from fewface.datasets.listing import Listing
from fewface.pipeline.graph import Graph
from fewface.pipeline.steps.fetch import portable
from fewface.pipeline.store import digest

FACE_BYTES = 250 * 250 * 3  # about the largest crop

Cover = tuple[str, float] | None  # an occluder and the fraction that it covers


def weights_digest(spec: Input, folder: Path) -> str:
    """The SHA-256s of the model files that an input needs. Raises `InputError` if they are not set up."""
    hashes = []
    for path in spec.model_files(folder) if isinstance(spec, Onnx | Dlib) else []:
        with path.open("rb") as file:
            hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
    return "+".join(hashes)


def offered_by(spec: Input) -> dict[str, Any]:
    """What an input tells any estimator that has a parameter of that name."""
    if isinstance(spec, Patches):
        return {"n_patches": math.prod(spec.grid)}
    return {"image_shape": spec.size} if spec.kind == "pixels" else {}


def row_bytes(spec: Input) -> int:
    if isinstance(spec, Onnx | Dlib):
        return 4 * 512
    pixels = math.prod(spec.size)
    return 4 * (pixels // spec.cell**2 * spec.bins * spec.block**2 if isinstance(spec, Hog) else pixels)


def samples_per_image(spec: Input) -> int:
    return 1 + 2 * spec.symmetric + spec.blends if isinstance(spec, Patches) else 1


class DatasetJobs:
    """Adds the jobs of one dataset to a graph, as they are asked for."""

    def __init__(self, graph: Graph, name: str, listing: Listing, file: ParamsFile) -> None:
        self.graph, self.name, self.listing = graph, name, listing
        self._seed, self._folder = file.params.seed, file.folder
        dataset = file.params.datasets[name]
        cropped = listing.source != "lfw" if listing.builtin else listing.location.suffix.lower() == ".mat"
        self._crop, self._eye_level = dataset.crop or ("none" if cropped else "detect"), dataset.eye_level
        content = digest(portable(listing).to_json())
        self.fetch = graph.add("fetch", name, {"content": content}, {}, {"listing": listing.to_json()})

    def _add(
        self, step: str, what: str, settings: dict[str, Any], faces: str, size: int, **context: str
    ) -> str:
        label = f"{self.name}, {what}"
        return self.graph.add(
            step, label, settings, {"faces": faces}, context, len(self.listing.records) * size
        )

    def crop(self, colour: bool = False) -> str:
        photos = f"photos/{self.graph.step_code('crop')}"
        return self.graph.add(
            "crop",
            self.name + ", in colour" * colour,
            {"crop": self._crop, "colour": colour},
            {"fetch": self.fetch},
            {"location": str(self.listing.location), "photos": photos},
            len(self.listing.records) * FACE_BYTES,
        )

    def _faces(self, cover: Cover, colour: bool = False) -> str:
        if cover is None:
            return self.crop(colour)
        kind, fraction = cover
        settings = {
            "cover": {"kind": kind, "fraction": fraction, "eye_level": self._eye_level},
            "seed": self._seed,
        }
        covered = self._add("occlude", f"{kind} {fraction:.0%}", settings, self.crop(), FACE_BYTES)
        return self._add("frame", f"{kind} {fraction:.0%}", {}, covered, FACE_BYTES) if colour else covered

    def resized(self, size: tuple[int, int], cover: Cover = None) -> str:
        return self._add("resize", "{}x{}".format(*size), {"size": size}, self._faces(cover), FACE_BYTES)

    def features(self, spec: Input, weights: str, cover: Cover = None) -> str:
        """The job with a row for every photo. No row depends on another photo."""
        if isinstance(spec, Onnx | Dlib):
            settings = {
                "model": spec.model_dump(mode="json", exclude={"kind", "optional"}),
                "weights": weights,
            }
            faces = self._faces(cover, colour=True)
            return self._add(spec.kind, "embeddings", settings, faces, FACE_BYTES, folder=str(self._folder))
        faces = self.resized(spec.size, cover)
        if isinstance(spec, Patches):
            return self._patches(spec, faces, "probes", row_bytes(spec))
        if isinstance(spec, Hog):
            settings = spec.model_dump(include={"cell", "bins", "block"})
            return self._add("hog", f"cells of {spec.cell}", settings, faces, row_bytes(spec))
        return faces

    def _patches(self, spec: Patches, faces: str, what: str, size: int) -> str:
        return self._add("patches", what, spec.model_dump(include={"grid", "normalize"}), faces, size)

    def gallery(self, spec: Input, weights: str, split: str, repeats: int) -> dict[str, str]:
        """The inputs from which a job reads the gallery of each repeat."""
        if not isinstance(spec, Patches) or samples_per_image(spec) == 1:
            return {"split": split, "gallery": self.features(spec, weights)}
        size = row_bytes(spec) * samples_per_image(spec) * repeats
        virtual = self.graph.add(
            "virtual",
            self.name,
            spec.model_dump(include={"symmetric", "blends", "blend_weight"}),
            {"faces": self.resized(spec.size), "split": split},
            n_bytes=len(self.listing.records) * size,
        )
        return {"split": split, "virtual": virtual, "gallery": self._patches(spec, virtual, "gallery", size)}
