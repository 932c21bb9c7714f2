"""Published accuracies on LFW's official pairs, beside the measured ones."""

from collections.abc import Iterator

from fewface.evaluation.verification.case import PairSweep
from fewface.features.dlib import Dlib
from fewface.reporting.document import Section, Table, percent, span
from fewface.reporting.section_registry import section
from fewface.reporting.study import Study
from fewface.reporting.text.verification_findings import DIGITS
from fewface.reporting.text.wording import built_in

DLIB = "dlib"
QUOTED = {
    DLIB: ("99.13", "dlib's face recognition example"),
    "dlib with 100 jitters": ("99.38", "the README of dlib-models"),
    "SFace": ("99.60", "OpenCV's tutorial"),
    "ArcFace R100": ("99.77", "InsightFace's model zoo"),
}
CAPTION = (
    "Accuracy on LFW's 6,000 official pairs, in its ten folds. The quoted figures are their authors' and "
    "were not measured here; each comes from its own face finding and alignment. Pretrained networks have "
    "learnt from outside photos, and a cohort uses the names of LFW's people, so neither is image-restricted."
)


def _system(sweep: PairSweep) -> str | None:
    """The quoted system that a method is."""
    one_pass = all(isinstance(own, Dlib) and not own.mirror for own in sweep.inputs)
    return DLIB if one_pass and built_in(sweep) == "CosineClassifier" else None


@section(order=22)
def against_published(study: Study) -> Iterator[Section]:
    for case in (case for cases in study.by_pairs() for case in cases):
        if not case.official or case.cover or study.datasets[case.dataset].listing.source != "lfw-pairs":
            continue
        quoted = {
            name: {"quoted %": figure, "quoted from": source} for name, (figure, source) in QUOTED.items()
        }
        rows = [
            {"method": study.name(sweep.name), "measured %": percent(accuracy.value, DIGITS)}
            | {
                "± over folds": percent(sweep.headline.fold_error, DIGITS),
                "95% interval": span(accuracy, DIGITS),
            }
            | quoted.pop(_system(sweep) or "", {})
            for sweep in case.ranking
            if (accuracy := sweep.headline.accuracy)
        ]
        rows += [{"method": name} | own for name, own in quoted.items()]
        yield Section("LFW against published figures", [Table("lfw-published", CAPTION, rows)])
