"""Which figures are flattered, because fewface was developed on the people scored."""

from collections.abc import Iterator

from fewface.evaluation.identification.case import Case, Sweep
from fewface.reporting.document import percent
from fewface.reporting.study import Data, Study
from fewface.reporting.text.wording import built_in

TUNED_ON = ("orl", "orl-sample", "yaleb", "faces96", "lfw")
DEVELOPED = ("RobustCNRClassifier", "FusionClassifier")


def _was_seen(data: Data) -> bool:
    return data.listing.builtin and data.listing.source in TUNED_ON


def developed_on(study: Study, case: Case, sweep: Sweep) -> bool:
    return built_in(sweep) in DEVELOPED and _was_seen(study.datasets[case.dataset])


def remarks(study: Study, cases: list[Case]) -> Iterator[str]:
    """For one dataset under one protocol."""
    case, data = cases[0], study.datasets[cases[0].dataset]
    for sweep in (sweep for sweep in case.ranked if developed_on(study, case, sweep)):
        text = f"{study.name(sweep.name)} was developed on half of this set's people, which flatters it."
        if (other := case.subsets.get("other-half")) is not None and len(cases) == 1:
            yield f"{text} On the other half it gets {percent(sweep.headline[other].mean())}%."
        else:
            yield f"{text} The subset other-half, which `report.halves` adds, is free of that."
    if data.found_by_fewface and _was_seen(data):
        yield "Face finding was tuned on this set's photos, which flatters every method a little."
