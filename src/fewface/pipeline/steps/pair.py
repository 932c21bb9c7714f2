"""Rule `pair`: choose the pairs to verify, and the background gallery in which each is scored."""

from pathlib import Path

from fewface.evaluation.splits.roles import number_people
from fewface.evaluation.verification.background_galleries import build_background_galleries
from fewface.pipeline.job import Job
from fewface.pipeline.specs import PairSpec
from fewface.pipeline.steps.fetch import load_listing
from fewface.pipeline.steps.shared import arrays


def run(job: Job[PairSpec], out: Path) -> None:
    """Save the two photos of each pair in `pairs`, with these arrays:

    - `fold`: each pair's fold, as the protocol gives it.
    - `person`: the number of each photo's person.
    - `galleries`: the photos of each background gallery, in a row.
    - `gallery_of`: the gallery in which each pair is scored, or -1 if one of its photos shows no face.
    """
    spec = job.spec
    records = load_listing(job.path(spec.photos)).records
    first_copy, has_face = arrays.load_each(job.path(spec.faces), "first_copy", "has_face")
    pairs_and_folds = spec.protocol.choose(records, first_copy, spec.listed_pairs, spec.seed)
    pairs, fold = pairs_and_folds[:, :2], pairs_and_folds[:, 2]
    person = number_people(records)[1]
    galleries, gallery_of = build_background_galleries(
        pairs, person, has_face, spec.protocol.cohort, spec.seed
    )
    arrays.save(out, pairs=pairs, fold=fold, person=person, galleries=galleries, gallery_of=gallery_of)
