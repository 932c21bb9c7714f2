"""Planning the jobs that lead from a dataset's photos to its splits and feature vectors."""

import math
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from fewface.config.grid_points import list_used_inputs
from fewface.config.params import ParamsFile
from fewface.config.sources import DetectorChoice, crop_mode_for_dataset, detector_for_dataset
from fewface.datasets.listing.array_file import ARRAY_SUFFIXES
from fewface.datasets.listing.records import Listing, Record
from fewface.detectors.catalog import builtin_detectors, detector_files, load_detector
from fewface.evaluation.protocols.base import Protocol
from fewface.evaluation.protocols.pairs import PairProtocol
from fewface.evaluation.similarity.impostor_distribution import DISTRIBUTIONS_FOLDER
from fewface.features.base import Input, View
from fewface.features.network import FaceModelInput
from fewface.files.atomic import sha256_of
from fewface.imaging.occlusion import OcclusionLevel
from fewface.pipeline.cache.store import digest
from fewface.pipeline.plan.graph import CodeVersion, JobGraph
from fewface.pipeline.specs import (
    CheckLabelsSpec,
    CropSpec,
    EmbedSpec,
    FeaturesSpec,
    FetchSpec,
    FindSpec,
    JoinSpec,
    OccludeSpec,
    Output,
    PairSpec,
    SplitSpec,
    VirtualSpec,
)
from fewface.recognition.preprocessing.occluded_photos import PhotoOcclusion
from fewface.recognition.preprocessing.photo_cache import Depth, is_cached, required_depth

FACE_BYTES = 250 * 250 * 3  # About the size of the largest crop, for estimates of memory.
# The photos per job that detects or embeds faces. They are about a minute's work, against two seconds to
# start the job.
SHARD_SIZE = 500
_DECODE_ONLY_FACTOR = 10  # A shard whose photos are only decoded is this many times as large.
# Estimates of memory count at most this many photos, since a job holds only part of a larger dataset at once.
_MAX_PHOTOS_IN_MEMORY = 5000


class PlannedInput(NamedTuple):
    """An input whose code and model files have been found."""

    name: str
    spec: Input
    code: CodeVersion
    key: str  # A digest of all that a face's feature vector depends on, other than the face.
    joined: tuple["PlannedInput", ...] = ()  # Its parts, if it is the input of a fusion.

    @property
    def parts(self) -> tuple["PlannedInput", ...]:
        return self.joined or (self,)


class DatasetJobs:
    """Adds one dataset's jobs to the graph on demand.

    `fetch` is the output of its fetch job. A method that adds a job also adds those that it needs.
    """

    def __init__(self, graph: JobGraph, name: str, listing: Listing, file: ParamsFile) -> None:
        self.graph = graph
        self.name = name
        self.listing = listing
        self._seed = file.params.seed
        self._settings = file.params.datasets[name]
        self._crop = crop_mode_for_dataset(self._settings, listing)
        self._n_in_memory = min(len(listing.records), _MAX_PHOTOS_IN_MEMORY)
        self._detector = detector_for_dataset(self._settings, list_used_inputs(file), file.folder)
        with file.errors_at("datasets", name, "detector"):
            self._detector_code = self._check_detector()
        self._find_jobs: dict[tuple[Depth, OcclusionLevel | None], list[Output]] = {}
        content_digest = digest(replace(self.portable_listing, notes=(), credit="").to_json())
        spec = FetchSpec(listing=listing, pattern=self._settings.pattern, content_digest=content_digest)
        self.fetch = graph.add(spec, [name], name)

    def _check_detector(self) -> CodeVersion:
        """Check that the detector is available, and return the version of its code and model files."""
        graph = self.graph
        name, weights = self._detector
        if name in builtin_detectors():
            files = detector_files(name, graph.folder, weights)
            code_digest = graph.index.digest(f"fewface.detectors.builtin.{name}")
            return CodeVersion(digest(code_digest, list(map(sha256_of, files))), None)
        code = graph.code_version([name])
        graph.cached_check([name, code], lambda: bool(load_detector(name, graph.folder)))
        return code

    @property
    def portable_listing(self) -> Listing:
        """Return the listing without the photos' location, so that moving them changes no key."""
        source = self.listing.source if self.listing.builtin else "photos"
        return replace(self.listing, location=Path(), source=source)

    def can_provide(self, spec: Input) -> bool:
        """Return whether the dataset holds the photos or vectors that an input is made from."""
        listing = self.listing
        return all(listing.has_rows if part.view == "rows" else listing.has_pictures for part in spec.parts)

    def faces(
        self, view: View | None = None, occlusion: OcclusionLevel | None = None, fixed_size: bool = False
    ) -> Output:
        """Add the crop or occlude job that holds every photo in one view, and return its output.

        The default view is the one that splits and reports use. With `fixed_size`, uncropped images get the
        size at which a gallery stores them.
        """
        view = view or ("grey" if self.listing.has_pictures else "rows")
        if view == "head" or self._crop == "detect":  # Aligned faces have a fixed size anyway.
            fixed_size = False
        if self._crop != "none" or view == "head":
            detector, code = self._detector, self._detector_code
        else:  # No detector runs, so setting up a new one must not change the key.
            detector, code = DetectorChoice(), CodeVersion("", None)
        label = self.name
        if view != "grey":
            label += ", vectors" if view == "rows" else f", {view} images"
        if fixed_size:
            label += ", at a gallery's image size"
        spec: CropSpec | OccludeSpec
        if occlusion and not occlusion.before_detection:
            spec = OccludeSpec(
                faces=self.faces(fixed_size=fixed_size),
                view=view,
                kind=occlusion.kind,
                fraction=occlusion.fraction,
                eye_level=self._settings.eye_level,
                seed=self._seed,
                detector=detector.detector,
                weights=detector.weights,
                trace=code.trace,
                folder=self.graph.folder,
            )
        else:
            spec = self._crop_spec(view, occlusion, fixed_size, detector, code)
        names = [self.name, _variant_name(view, occlusion, fixed_size)]
        return self.graph.add(
            spec, names, _with_occlusion(label, occlusion), code, n_bytes=self._n_in_memory * FACE_BYTES
        )

    def _crop_spec(
        self,
        view: View,
        level: OcclusionLevel | None,
        fixed_size: bool,
        detector: DetectorChoice,
        code: CodeVersion,
    ) -> CropSpec:
        occlusion = self._photo_occlusion(level)
        cache = f"photos/{digest(self.graph.step_digest('crop'), detector.detector, code, occlusion)}"
        depth = required_depth(self._crop, [view])
        if view != "rows" and (depth, level) not in self._find_jobs:
            self._find_jobs[depth, level] = self._add_find_jobs(depth, level, detector, code, cache)
        after = None
        if fixed_size or view not in ("grey", "rows"):
            after = self.faces(occlusion=level)
        elif level:
            after = self.faces()
        return CropSpec(
            photos=self.fetch,
            shards=[] if view == "rows" else self._find_jobs[depth, level],
            after=after,
            occlusion=occlusion,
            view=view,
            crop=self._crop,
            detector=detector.detector,
            weights=detector.weights,
            trace=code.trace,
            cache=cache,
            fixed_size=fixed_size,
            location=self.listing.location,
            folder=self.graph.folder,
        )

    def _photo_occlusion(self, level: OcclusionLevel | None) -> PhotoOcclusion | None:
        if level is None:
            return None
        finds_face = self._crop != "none"
        return PhotoOcclusion(level.kind, level.fraction, self._seed, finds_face, self._settings.eye_level)

    def _add_find_jobs(
        self,
        depth: Depth,
        level: OcclusionLevel | None,
        detector: DetectorChoice,
        code: CodeVersion,
        cache: str,
    ) -> list[Output]:
        """Add a find job for each shard of a large dataset, and return their outputs.

        A photo's hash decides its shard, and the number of shards is a power of two. So a new photo reruns
        only one job, unless that number doubles.
        """
        listing = self.listing
        shard_size = SHARD_SIZE * _DECODE_ONLY_FACTOR if depth == "whole" else SHARD_SIZE
        n_shards = 2 ** ((len(listing.records) - 1) // shard_size).bit_length()
        if (
            n_shards == 1
            or not is_cached(listing, depth)
            or listing.location.suffix.lower() in ARRAY_SUFFIXES
        ):
            return []
        shards: dict[int, list[Record]] = defaultdict(list)
        for record in listing.records:
            shards[int(record.sha256, 16) % n_shards].append(record)
        outputs = []
        for number, records in sorted(shards.items()):
            shard = replace(listing, records=tuple(records), notes=(), pairs="")
            spec = FindSpec(
                photos=self.fetch if listing.builtin else None,
                shard=shard,
                content_digest=shard.digest,
                depth=depth,
                occlusion=self._photo_occlusion(level),
                detector=detector.detector,
                weights=detector.weights,
                trace=code.trace,
                cache=cache,
                folder=self.graph.folder,
            )
            label = f"{_with_occlusion(self.name, level)}, shard {number + 1} of {n_shards}"
            shard_name = _variant_name(f"{number + 1}-of-{n_shards}", level, fixed_size=False)
            outputs.append(self.graph.add(spec, [self.name, shard_name], label, code))
        return outputs

    def split(
        self,
        protocol: Protocol,
        gallery_size: int,
        gallery_people: int | None,
        distractors: "DatasetJobs | None",
        generic_from: "DatasetJobs | None",
        name: str,
        label: str,
    ) -> Output:
        """Add a split job, and return its output. `name` is the protocol's in the output's path."""
        occlusions = protocol.occlusion_levels if protocol.occludes_photos else []
        spec = SplitSpec(
            photos=self.fetch,
            faces=self.faces(),
            occluded=[self.faces(occlusion=occlusion) for occlusion in occlusions],
            protocol=protocol,
            settings=protocol.split_settings(),
            gallery_size=gallery_size,
            gallery_people=gallery_people,
            distractors=distractors.fetch if distractors else None,
            generic=[generic_from.fetch, generic_from.faces()] if generic_from else [],
            seed=self._seed,
        )
        return self.graph.add(
            spec, [self.name, name], label, self.graph.index.digest(type(protocol).__module__)
        )

    def pairs(
        self, protocol: PairProtocol, listed_pairs: list[tuple[int, int, int]], name: str, label: str
    ) -> Output:
        """Add a pair job, and return its output."""
        spec = PairSpec(
            photos=self.fetch,
            faces=self.faces(),
            protocol=protocol,
            settings=protocol.split_settings(),
            listed_pairs=listed_pairs,
            seed=self._seed,
        )
        return self.graph.add(
            spec, [self.name, name], label, self.graph.index.digest(type(protocol).__module__)
        )

    def features(
        self,
        input_: PlannedInput,
        timed: bool,
        occlusion: OcclusionLevel | None = None,
        fixed_size: bool = False,
    ) -> Output:
        """Add the features or join job that holds every photo's feature vector, and return its output."""
        n_bytes = self._n_in_memory * input_.spec.row_bytes
        names = [self.name, _variant_name(input_.name, occlusion, fixed_size)]
        if input_.joined:
            parts = [self.features(part, timed, occlusion) for part in input_.joined]
            label = f"{_with_occlusion(self.name, occlusion)}: {input_.name}"
            return self.graph.add(JoinSpec(parts=parts), names, label, input_.key, n_bytes=n_bytes)
        is_aligned = input_.spec.reuses_alignment_of(self._detector.detector)
        spec = FeaturesSpec(
            faces=self.faces(input_.spec.view, occlusion, fixed_size),
            shards=[],
            input=input_.spec,
            trace=input_.code.trace,
            is_aligned=is_aligned,
            cache=f"photos/{digest(input_.key, is_aligned)}",
            folder=self.graph.folder,
        )
        label = f"{self.graph.jobs[spec.faces].label}: {input_.name}"
        resources = input_.spec.resources
        n_photos = len(self.listing.records)
        n_shards = math.ceil(n_photos / SHARD_SIZE)
        if input_.spec.is_expensive and n_shards > 1:
            for number in range(n_shards):
                start, stop = n_photos * number // n_shards, n_photos * (number + 1) // n_shards
                shard = EmbedSpec(**dict(spec), start=start, stop=stop)
                shard_label = f"{label}, shard {number + 1} of {n_shards}"
                shard_names = [*names, f"{number + 1}-of-{n_shards}"]
                spec.shards.append(
                    self.graph.add(shard, shard_names, shard_label, resources=resources, exclusive=timed)
                )
        return self.graph.add(spec, names, label, n_bytes=n_bytes, resources=resources, exclusive=timed)

    def samples(self, input_: PlannedInput, occlusion: OcclusionLevel | None = None) -> list[Output]:
        """Return, for each part of an input, the job with every photo's sample as a gallery stores it."""
        return [
            self.features(part, timed=False, occlusion=occlusion, fixed_size=True)
            if part.spec.is_expensive
            else self.faces(part.spec.view, occlusion, fixed_size=True)
            for part in input_.parts
        ]

    def check_labels(self, inputs: list[PlannedInput]) -> Output | None:
        """Add the job that looks for label errors in a user's photos, and return its output, if one is due.

        It uses the first face model among `inputs`, if there is any.
        """
        if self.listing.builtin or not (self.listing.has_pictures and self._settings.check_labels):
            return None
        parts = (part for input_ in inputs for part in input_.parts)
        model = next((part for part in parts if isinstance(part.spec, FaceModelInput)), None)
        spec = CheckLabelsSpec(
            photos=self.fetch,
            faces=self.faces(),
            features=self.features(model, timed=False) if model else None,
            input=model.spec if model else None,
            folder=self.graph.folder,
        )
        impostor_score_hashes = list(map(sha256_of, sorted(DISTRIBUTIONS_FOLDER.glob("*.json"))))
        return self.graph.add(
            spec, [self.name], self.name, impostor_score_hashes, n_bytes=self._n_in_memory * FACE_BYTES // 2
        )

    def virtual(
        self,
        input_: PlannedInput,
        split: Output,
        distractors: "DatasetJobs | None",
        protocol_name: str,
        label: str,
        n_bytes: int,
    ) -> Output | None:
        """Add the job that gives each gallery its virtual samples. Return None if the input makes none."""
        if not input_.spec.n_virtual:
            return None
        spec = VirtualSpec(
            faces=self.faces(input_.spec.view),
            distractors=distractors.faces(input_.spec.view) if distractors else None,
            split=split,
            input=input_.spec,
            settings=input_.spec.settings(),
        )
        return self.graph.add(
            spec, [self.name, protocol_name, input_.name], label, input_.key, n_bytes=n_bytes
        )


def _variant_name(name: str, occlusion: OcclusionLevel | None, fixed_size: bool) -> str:
    """Return the name of a view or an input in a path, with a suffix for each variation.

    >>> _variant_name("hog", OcclusionLevel("scarf", 0.4), fixed_size=False)
    'hog.scarf-40'
    """
    if occlusion:
        name += f".{occlusion.name}"
    return f"{name}.fixed-size" if fixed_size else name


def _with_occlusion(label: str, occlusion: OcclusionLevel | None) -> str:
    if not occlusion:
        return label
    return f"{label}, {occlusion.fraction:.0%} {occlusion.occluder_name} occlusion"
