"""The section on the data and the software behind the results."""

from collections.abc import Iterator

from fewface.reporting.document import Block, Section, Table
from fewface.reporting.section_registry import section
from fewface.reporting.study import Study

CAPTION = (
    "The datasets. The digest is a hash of the photos with their people, roles and tags. The content digest "
    "is a hash of the photos alone, which identifies a copy of a built-in dataset."
)


@section(order=90)
def about(study: Study) -> Iterator[Section]:
    """Yield the datasets with their digests and the summaries of their notes, the seed and the versions."""
    rows = [
        {
            "dataset": study.name(name),
            "people": len(data.people),
            "photos" if data.listing.has_pictures else "vectors": len(data.listing.records),
            "credit": data.listing.credit,
            "digest": data.listing.labelled_digest,
            "content digest": data.listing.digest if data.listing.builtin else "",
        }
        for name, data in study.datasets.items()
    ]
    notes = study.notes()
    blocks: list[Block] = [Table("datasets", CAPTION, rows), *(note.summary for note in notes)]
    if any(note.details for note in notes):
        blocks.append(
            "The run's terminal output and private/faces.html say which people and photos these are."
        )
    versions = ", ".join(f"{name} {version}" for name, version in study.versions.items())
    yield Section("Data and versions", [*blocks, f"Random seed {study.seed}. Made with {versions}."])
