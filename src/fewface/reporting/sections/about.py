"""The data and the software behind the results."""

from collections.abc import Iterator

from fewface.reporting.document import Block, Section, Table
from fewface.reporting.section_registry import section
from fewface.reporting.study import Study

CAPTION = (
    "The data. A digest identifies the photos with their people, roles and tags; "
    "a content digest identifies a copy of a built-in set by its photos alone."
)


@section(order=90)
def about(study: Study) -> Iterator[Section]:
    rows = [
        {
            "dataset": study.name(name),
            "people": len(data.people),
            "photos" if data.listing.has_pictures else "vectors": len(data.listing.records),
            "credit": data.listing.credit,
            "digest": data.listing.labelled_digest,
            "content digest": data.listing.digest * data.listing.builtin,
        }
        for name, data in study.datasets.items()
    ]
    notes = study.notes()
    blocks: list[Block] = [Table("datasets", CAPTION, rows), *(note.summary for note in notes)]
    if any(note.details for note in notes):
        blocks.append("The terminal and private/faces.html say which people and photos these are.")
    versions = ", ".join(f"{name} {version}" for name, version in study.versions.items())
    yield Section("Data and versions", [*blocks, f"Seed {study.seed}. Made with {versions}."])
