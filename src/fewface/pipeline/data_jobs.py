"""The jobs that lead from a dataset to the rows that a method is given."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from fewface.config.params import ParamsFile
from fewface.config.points import inputs_of
from fewface.config.sources import Finder, crop_of, finder_of
from fewface.datasets.listing import Listing
from fewface.detectors.catalog import builtin_detectors, detector_files, load_detector
from fewface.evaluation.known_scores import KNOWN
from fewface.evaluation.protocols.base import Cover, Protocol
from fewface.evaluation.protocols.pairs import Pairs
from fewface.features.base import Input, View
from fewface.features.network import Network
from fewface.files import sha256_of
from fewface.pipeline.graph import Code, Graph
from fewface.pipeline.specs import Crop, Features, Fetch, Join, Mixups, Occlude, Output, Pair, Split, Virtual
from fewface.pipeline.store import digest

FACE_BYTES = 250 * 250 * 3  # about the largest crop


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
        self.fetch = graph.add(Fetch(listing=listing, pattern=self._dataset.pattern, content=content), name)

    def _code_of(self, finder: Finder) -> Code:
        graph, (detector, weights) = self.graph, finder
        if detector in builtin_detectors():
            files = detector_files(detector, graph.folder, weights)
            source = graph.index.digest(f"fewface.detectors.{detector}")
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

    def faces(self, view: View | None = None, cover: Cover = None) -> Output:
        """The job with every photo in one view; by default the one that splits and reports go by."""
        view = view or ("grey" if self.listing.has_pictures else "rows")
        label, n_bytes = self.name + f", {view}" * (view != "grey"), len(self.listing.records) * FACE_BYTES
        searched = self._crop != "none" or view == "head"  # else a new model must not rerun anything
        finder, code = self._finding if searched else (Finder(), Code("", None))
        spec: Crop | Occlude
        if cover:
            label += f", {cover[0]} {cover[1]:.0%}"
            spec = Occlude(
                faces=self.faces(),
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
            spec = Crop(
                photos=self.fetch,
                after=self.faces() if view not in ("grey", "rows") else None,
                view=view,
                crop=self._crop,
                detector=finder.detector,
                weights=finder.weights,
                trace=code.trace,
                cache=f"photos/{digest(self.graph.step_code('crop'), finder.detector, code)}",
                location=self.listing.location,
                folder=self.graph.folder,
            )
        return self.graph.add(spec, label, code, n_bytes=n_bytes)

    def split(
        self,
        protocol: Protocol,
        size: int,
        crowd: int | None,
        others: "DatasetJobs | None",
        generic: "DatasetJobs | None",
        label: str,
    ) -> Output:
        spec = Split(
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
        spec = Pair(
            photos=self.fetch,
            faces=self.faces(),
            protocol=protocol,
            settings=protocol.split_settings(),
            listed=listed,
            seed=self._seed,
        )
        return self.graph.add(spec, label, self.graph.index.digest(type(protocol).__module__))

    def rows(self, source: Prepared, timed: bool, cover: Cover = None) -> Output:
        """The job with a row for every photo. No row depends on another photo."""
        n_bytes = len(self.listing.records) * source.spec.row_bytes
        if source.joined:
            parts = [self.rows(part, timed, cover) for part in source.joined]
            label = f"{self.name}{', {} {:.0%}'.format(*cover) if cover else ''}: {source.name}"
            return self.graph.add(Join(parts=parts), label, source.key, n_bytes=n_bytes)
        spec = Features(
            faces=self.faces(source.spec.view, cover),
            input=source.spec,
            trace=source.code.trace,
            cache=f"photos/{source.key}",
            folder=self.graph.folder,
        )
        label = f"{self.graph.jobs[spec.faces].label}: {source.name}"
        return self.graph.add(spec, label, n_bytes=n_bytes, asked=source.spec.resources, alone=timed)

    def mixups(self, sources: list[Prepared]) -> Output | None:
        """The job that checks the labels of a user's photos, with the first face network among `sources`."""
        if self.listing.builtin or not (self.listing.has_pictures and self._dataset.check_labels):
            return None
        model = next((part for own in sources for part in own.parts if isinstance(part.spec, Network)), None)
        spec = Mixups(
            photos=self.fetch,
            faces=self.faces(),
            rows=self.rows(model, timed=False) if model else None,
            input=model.spec if model else None,
            folder=self.graph.folder,
        )
        known = list(map(sha256_of, sorted(KNOWN.glob("*.json"))))
        return self.graph.add(spec, self.name, known, n_bytes=len(self.listing.records) * FACE_BYTES // 8)

    def virtual(
        self, source: Prepared, split: Output, others: "DatasetJobs | None", label: str, n_bytes: int
    ) -> Output | None:
        """The job with each repeat's gallery and its virtual samples, if the input makes any."""
        if not source.spec.n_virtual:
            return None
        spec = Virtual(
            faces=self.faces(source.spec.view),
            distractors=others.faces(source.spec.view) if others else None,
            split=split,
            input=source.spec,
            settings=source.spec.settings(),
        )
        return self.graph.add(spec, label, source.key, n_bytes=n_bytes)
