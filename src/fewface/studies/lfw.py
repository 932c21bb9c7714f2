"""The report section that puts published accuracies on LFW's official pairs beside the measured ones."""

from collections.abc import Iterator
from itertools import chain

from fewface.evaluation.verification.case import PairCase, PairSweep
from fewface.features.dlib import DlibInput
from fewface.reporting.document import Section, Table, format_interval, format_percent
from fewface.reporting.section_registry import section
from fewface.reporting.study import Study
from fewface.reporting.text.verification_findings import PAIR_DIGITS
from fewface.reporting.text.wording import builtin_estimator

DLIB = "dlib"
# Each system's published accuracy (%), and where it is published.
QUOTED = {
    DLIB: ("99.13", "dlib's face recognition example"),
    "dlib with 100 jitters": ("99.38", "the README of dlib-models"),
    "SFace": ("99.60", "OpenCV's tutorial"),
    "ArcFace R100": ("99.77", "InsightFace's model zoo"),
}
CAPTION = (
    "Accuracy on LFW's 6,000 official pairs, in its ten folds. The quoted figures are their authors' and "
    "were not measured here; each comes from its own face detection and alignment. Pretrained networks have "
    "learnt from outside photos, and background galleries use the names of LFW's people, so neither follows "
    "LFW's image-restricted protocol."
)


def _is_quoted_dlib(sweep: PairSweep) -> bool:
    """Return whether a method is the quoted dlib system: the cosine of its embeddings, without mirroring."""
    plain_embeddings = all(
        isinstance(features, DlibInput) and not features.mirror for features in sweep.inputs
    )
    return plain_embeddings and builtin_estimator(sweep) == "CosineClassifier"


def _comparison_rows(study: Study, case: PairCase) -> list[dict[str, str]]:
    """Return a row for each measured method, and then for each quoted system that is not among them."""
    quoted = {name: {"quoted %": figure, "quoted from": source} for name, (figure, source) in QUOTED.items()}
    rows = []
    for sweep in case.ranking:
        if accuracy := sweep.cross_validated_metrics.accuracy:
            row = {
                "method": study.name(sweep.name),
                "measured %": format_percent(accuracy.value, PAIR_DIGITS),
                "± over folds": format_percent(sweep.cross_validated_metrics.fold_error, PAIR_DIGITS),
                "95% interval": format_interval(accuracy, PAIR_DIGITS),
            }
            if _is_quoted_dlib(sweep):
                row |= quoted.pop(DLIB, {})
            rows.append(row)
    return rows + [{"method": name} | cells for name, cells in quoted.items()]


@section(order=22)
def lfw_section(study: Study) -> Iterator[Section]:
    """Yield a section for each case of LFW's official pairs without occlusion."""
    for case in chain.from_iterable(study.pair_cases_by_protocol()):
        if (
            case.official
            and not case.occlusion
            and study.datasets[case.dataset].listing.source == "lfw-pairs"
        ):
            table = Table("lfw-published", CAPTION, _comparison_rows(study, case))
            yield Section("LFW against published figures", [table])
