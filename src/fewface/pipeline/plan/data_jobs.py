"""The jobs that lead from a dataset to the rows that a method is given."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from fewface.config.grid_points import inputs_of
from fewface.config.params import ParamsFile
from fewface.config.sources import Finder, crop_of, finder_of
from fewface.datasets.listing.array_file import ARRAY_SUFFIXES
from fewface.datasets.listing.records import Listing, Record
from fewface.detectors.catalog import builtin_detectors, detector_files, load_detector
from fewface.evaluation.protocols.base import Cover, Protocol
from fewface.evaluation.protocols.pairs import Pairs
from fewface.evaluation.similarity.impostor_distribution import KNOWN
from fewface.features.base import Input, View
from fewface.features.network import Network
from fewface.files.atomic import sha256_of
from fewface.pipeline.cache.store import digest
from fewface.pipeline.plan.graph import Code, Graph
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
from fewface.recognition.preprocessing.photo_cache import Depth, depth_for, is_cached

FACE_BYTES = 250 * 250 * 3  # about the largest crop
SHARD = 500  # photos for a job that searches or embeds them: a minute's work, against two seconds to start it
_ONLY_DECODED = 10  # times as many
_HELD = 5000  # faces or rows; of a larger set, a job holds only a part


class Prepared(NamedTuple):
    """An input that is set up, with a key for all that a photo's row depends on."""

    name: str
    spec: Input
    code: Code
    key: str
    joined: tuple["Prepared", ...] = ()  # its parts, if it has several

    @property
    def parts(self) -> tuple["Prepared", ...]:
        return self.joined or (self,)


class DatasetJobs:
    """Adds the jobs of one dataset to a graph, as they are asked for."""

    def __init__(self, graph: Graph, name: str, listing: Listing, file: ParamsFile) -> None:
        self.graph, self.name, self.listing = graph, name, listing
        self._seed, self._dataset = file.params.seed, file.params.datasets[name]
        self._crop = crop_of(self._dataset, listing)
        finder = finder_of(self._dataset, inputs_of(file), file.folder)
        with file.at("datasets", name, "detector"):
            self._finding = finder, self._code_of(finder)
        content = digest(replace(self.portable, notes=(), credit="").to_json())
        self._shards: dict[Depth, list[Output]] = {}
        self.fetch = graph.add(
            FetchSpec(listing=listing, pattern=self._dataset.pattern, content=content), name
        )

    def _code_of(self, finder: Finder) -> Code:
        graph, (detector, weights) = self.graph, finder
        if detector in builtin_detectors():
            files = detector_files(detector, graph.folder, weights)
            source = graph.index.digest(f"fewface.detectors.builtin.{detector}")
            return Code(digest(source, list(map(sha256_of, files))), None)
        code = graph.code([detector])
        graph.once([detector, code], lambda: bool(load_detector(detector, graph.folder)))
        return code

    @property
    def portable(self) -> Listing:
        """The listing, without where the photos lie."""
        return replace(
            self.listing, location=Path(), source=self.listing.source if self.listing.builtin else "photos"
        )

    def serves(self, spec: Input) -> bool:
        """Whether it holds what the input is made from."""
        listing = self.listing
        return all(listing.has_rows if part.view == "rows" else listing.has_pictures for part in spec.parts)

    def faces(self, view: View | None = None, cover: Cover = None, fixed_size: bool = False) -> Output:
        """The job with every photo in one view; by default the one that splits and reports go by."""
        view = view or ("grey" if self.listing.has_pictures else "rows")
        label, n = self.name + f", {view}" * (view != "grey"), len(self.listing.records)
        if (
            fixed_size := fixed_size and view != "head" and self._crop != "detect"
        ):  # Aligned faces have it already.
            label += ", at a gallery's size"
        n_bytes = min(n, _HELD) * FACE_BYTES
        searched = self._crop != "none" or view == "head"  # else a new model must not rerun anything
        finder, code = self._finding if searched else (Finder(), Code("", None))
        spec: CropSpec | OccludeSpec
        if cover:
            label += f", {cover[0]} {cover[1]:.0%}"
            spec = OccludeSpec(
                faces=self.faces(fixed_size=fixed_size),
                view=view,
                kind=cover[0],
                fraction=cover[1],
                eye_level=self._dataset.eye_level,
                seed=self._seed,
                detector=finder.detector,
                weights=finder.weights,
                trace=code.trace,
                folder=self.graph.folder,
            )
        else:
            cache = f"photos/{digest(self.graph.step_code('crop'), finder.detector, code)}"
            depth = depth_for(self._crop, [view])
            if view != "rows" and depth not in self._shards:
                self._shards[depth] = self._find(depth, finder, code, cache)
            spec = CropSpec(
                photos=self.fetch,
                shards=[] if view == "rows" else self._shards[depth],
                after=self.faces() if fixed_size or view not in ("grey", "rows") else None,
                view=view,
                crop=self._crop,
                detector=finder.detector,
                weights=finder.weights,
                trace=code.trace,
                cache=cache,
                fixed_size=fixed_size,
                location=self.listing.location,
                folder=self.graph.folder,
            )
        return self.graph.add(spec, label, code, n_bytes=n_bytes)

    def _find(self, depth: Depth, finder: Finder, code: Code, cache: str) -> list[Output]:
        """The jobs that share out a large set's photos. They go by hash, so a new photo reruns one."""
        listing, size = self.listing, SHARD * (_ONLY_DECODED if depth == "whole" else 1)
        count = 2 ** ((len(listing.records) - 1) // size).bit_length()
        if count == 1 or not is_cached(listing, depth) or listing.location.suffix.lower() in ARRAY_SUFFIXES:
            return []
        shards: dict[int, list[Record]] = defaultdict(list)
        for record in listing.records:
            shards[int(record.sha256, 16) % count].append(record)
        outputs = []
        for number, records in sorted(shards.items()):
            shard = replace(listing, records=tuple(records), notes=(), pairs="")
            spec = FindSpec(
                photos=self.fetch,
                shard=shard,
                content=shard.digest,
                depth=depth,
                detector=finder.detector,
                weights=finder.weights,
                trace=code.trace,
                cache=cache,
                folder=self.graph.folder,
            )
            outputs.append(self.graph.add(spec, f"{self.name}, shard {number + 1} of {count}", code))
        return outputs

    def split(
        self,
        protocol: Protocol,
        size: int,
        crowd: int | None,
        others: "DatasetJobs | None",
        generic: "DatasetJobs | None",
        label: str,
    ) -> Output:
        spec = SplitSpec(
            photos=self.fetch,
            faces=self.faces(),
            protocol=protocol,
            settings=protocol.split_settings(),
            size=size,
            crowd=crowd,
            distractors=others.fetch if others else None,
            generic=[generic.fetch, generic.faces()] if generic else [],
            seed=self._seed,
        )
        return self.graph.add(spec, label, self.graph.index.digest(type(protocol).__module__))

    def pairs(self, protocol: Pairs, listed: list[tuple[int, int, int]], label: str) -> Output:
        spec = PairSpec(
            photos=self.fetch,
            faces=self.faces(),
            protocol=protocol,
            settings=protocol.split_settings(),
            listed=listed,
            seed=self._seed,
        )
        return self.graph.add(spec, label, self.graph.index.digest(type(protocol).__module__))

    def rows(self, source: Prepared, timed: bool, cover: Cover = None, fixed_size: bool = False) -> Output:
        """The job with a row for every photo. No row depends on another photo."""
        n = len(self.listing.records)
        n_bytes = min(n, _HELD) * source.spec.row_bytes
        if source.joined:
            parts = [self.rows(part, timed, cover) for part in source.joined]
            label = f"{self.name}{', {} {:.0%}'.format(*cover) if cover else ''}: {source.name}"
            return self.graph.add(JoinSpec(parts=parts), label, source.key, n_bytes=n_bytes)
        spec = FeaturesSpec(
            faces=self.faces(source.spec.view, cover, fixed_size),
            shards=[],
            input=source.spec,
            trace=source.code.trace,
            cache=f"photos/{source.key}",
            folder=self.graph.folder,
        )
        label, asked = f"{self.graph.jobs[spec.faces].label}: {source.name}", source.spec.resources
        count = -(-n // SHARD)
        for number in range(count if source.spec.costly and count > 1 else 0):
            shard = EmbedSpec(**dict(spec), first=n * number // count, stop=n * (number + 1) // count)
            own = f"{label}, shard {number + 1} of {count}"
            spec.shards.append(self.graph.add(shard, own, asked=asked, alone=timed))
        return self.graph.add(spec, label, n_bytes=n_bytes, asked=asked, alone=timed)

    def samples(self, source: Prepared, cover: Cover = None) -> list[Output]:
        """Return, for each part of an input, the job with every photo's sample as a gallery keeps it."""
        return [
            self.rows(part, False, cover, fixed_size=True)
            if part.spec.costly
            else self.faces(part.spec.view, cover, fixed_size=True)
            for part in source.parts
        ]

    def mixups(self, sources: list[Prepared]) -> Output | None:
        """The job that checks the labels of a user's photos, with the first face network among `sources`."""
        if self.listing.builtin or not (self.listing.has_pictures and self._dataset.check_labels):
            return None
        model = next((part for own in sources for part in own.parts if isinstance(part.spec, Network)), None)
        spec = CheckLabelsSpec(
            photos=self.fetch,
            faces=self.faces(),
            rows=self.rows(model, timed=False) if model else None,
            input=model.spec if model else None,
            folder=self.graph.folder,
        )
        known = list(map(sha256_of, sorted(KNOWN.glob("*.json"))))
        return self.graph.add(
            spec, self.name, known, n_bytes=min(len(self.listing.records), _HELD) * FACE_BYTES // 2
        )

    def virtual(
        self, source: Prepared, split: Output, others: "DatasetJobs | None", label: str, n_bytes: int
    ) -> Output | None:
        """The job with each repeat's gallery and its virtual samples, if the input makes any."""
        if not source.spec.n_virtual:
            return None
        spec = VirtualSpec(
            faces=self.faces(source.spec.view),
            distractors=others.faces(source.spec.view) if others else None,
            split=split,
            input=source.spec,
            settings=source.spec.settings(),
        )
        return self.graph.add(spec, label, source.key, n_bytes=n_bytes)
