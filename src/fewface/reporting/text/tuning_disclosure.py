"""Warnings that a result is biased upwards, because fewface was developed on the people who are scored."""

from collections.abc import Iterator

from fewface.evaluation.identification.case import Case, Sweep
from fewface.reporting.document import format_percent
from fewface.reporting.study import Study, StudyDataset
from fewface.reporting.text.wording import builtin_estimator

# These estimators were designed on half of the people of these datasets. See "How it was developed" in
# docs/robust.md.
TUNED_ESTIMATORS = ("RobustCNRClassifier", "FusionClassifier")
DEVELOPMENT_DATASETS = ("orl", "orl-sample", "yaleb", "faces96", "lfw")


def _is_development_dataset(data: StudyDataset) -> bool:
    return data.listing.builtin and data.listing.source in DEVELOPMENT_DATASETS


def was_developed_on(study: Study, case: Case, sweep: Sweep) -> bool:
    """Return whether a method was developed on some of the people of a case's dataset."""
    data = study.datasets[case.dataset]
    return builtin_estimator(sweep) in TUNED_ESTIMATORS and _is_development_dataset(data)


def disclosures(study: Study, cases: list[Case]) -> Iterator[str]:
    """Yield the warnings that apply to the cases of one dataset and protocol."""
    case = cases[0]
    other_half = case.subsets.get("other-half")
    for sweep in case.ranked:
        if not was_developed_on(study, case, sweep):
            continue
        warning = (
            f"{study.name(sweep.name)} was developed on half of this dataset's people, so its results are "
            "biased upwards."
        )
        if other_half is not None and len(cases) == 1:
            accuracy = sweep.cross_validated_hits[other_half].mean()
            yield f"{warning} On the other half it gets {format_percent(accuracy)}%."
        else:
            yield f"{warning} The subset other-half, which `report.halves` adds, does not have that bias."
    data = study.datasets[case.dataset]
    if data.used_embedded_detector and _is_development_dataset(data):
        yield "The face detector was tuned on this dataset's photos, which raises all results a little."
