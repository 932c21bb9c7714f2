"""The phrases for cases, methods and measures that the pages, the plots and the terminal summary share."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from fewface.evaluation.identification import open_set
from fewface.evaluation.identification.case import Case, GridResults, Sweep
from fewface.evaluation.verification.case import PairCase
from fewface.features.base import Input
from fewface.features.joined import JoinedInput
from fewface.features.patches import PatchesInput
from fewface.reporting.document import format_setting
from fewface.reporting.text import glossary
from fewface.text import format_count

if TYPE_CHECKING:
    from fewface.reporting.study import Study

CROSS_VALIDATED = "Hyperparameters are selected by cross-validation over people."
TIME_PER_PROBE = "The time per probe covers feature extraction and the method, but not finding the face."
ROUGH_TIMES = "Times with ≈ are rough, because other jobs were running."
INTERVALS = "Brackets hold 95% intervals."
DIFFERENCES = "Differences are in percentage points, with 95% intervals that are not corrected."
NO_CONFIDENCE = "no confidence score"


def join_with_and(items: list[str], most: int = 4) -> str:
    """Join items as in a sentence. A list of more than `most` is cut short.

    >>> join_with_and(["a"]), join_with_and(list("abc")), join_with_and(list("abcdef"))
    ('a', 'a, b and c', 'a, b, c and 3 others')
    """
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} others"]
    *head, last = items
    return f"{', '.join(head)} and {last}" if head else last


def format_rate(share: float) -> str:
    """Format a stated rate, such as 0.05, as a percentage with its sign."""
    return f"{100 * share:g}%"


def photos_per_person(gallery_size: int) -> str:
    """Return a phrase such as "2 photos per person"."""
    return "1 photo per person" if gallery_size == 1 else f"{gallery_size} photos per person"


def occlusion_label(case: Case | PairCase) -> str:
    """Return the occluder and the share of the face that it hides, as in "scarf 40%", or ""."""
    return f"{case.occlusion.occluder_name} {format_rate(case.occlusion.fraction)}" if case.occlusion else ""


def dataset_with_size(study: "Study", dataset: str) -> str:
    """Return a phrase such as "lfw (158 people)", since a name does not say how much of a set is used."""
    return f"{study.name(dataset)} ({format_count(len(study.datasets[dataset].people), 'person', 'people')})"


def dataset_and_protocol(study: "Study", case: Case | PairCase) -> str:
    """Return a phrase such as "orl, protocol one-photo"."""
    if case.dataset not in study.datasets:  # Score files were not divided by a protocol.
        return case.dataset
    return f"{study.name(case.dataset)}, protocol {case.protocol}"


def protocol_title(study: "Study", cases: list[Case]) -> str:
    """Return the dataset and the protocol that some cases share, with any stated number of people."""
    title = dataset_and_protocol(study, cases[0])
    if cases[0].gallery_people:
        title += f", {cases[0].gallery_people:,} people"
    return title


def case_title(study: "Study", case: Case | PairCase) -> str:
    """Return a title that tells a case from all others of the study."""
    if isinstance(case, PairCase):
        parts = [dataset_and_protocol(study, case)]
    else:
        parts = [protocol_title(study, [case]), photos_per_person(case.gallery_size)]
    return ", ".join(filter(None, [*parts, occlusion_label(case)]))


def describe_conditions(study: "Study", cases: list[Case], with_size: bool = False) -> str:
    """Describe one or all of a protocol's cases, as in "orl with 1 or 5 photos per person (protocol p)"."""
    first = cases[0]
    sizes = sorted({case.gallery_size for case in cases})
    gallery = photos_per_person(sizes[-1])
    if len(sizes) == 2:
        gallery = f"{sizes[0]} or {gallery}"
    elif len(sizes) > 2:
        gallery = f"{sizes[0]} to {gallery}"
    conditions = [gallery]
    if first.gallery_people:
        conditions.append(f"{first.gallery_people:,} people enrolled")
    conditions += [f"probes of {size} photos" for size in first.probes.pool.shape[1:] if size > 1]
    if first.target_fpir:
        conditions.append("strangers")
    if len(cases) == 1 and first.occlusion:
        kind, fraction, before_detection = first.occlusion
        moment = ", drawn before detection" if before_detection else ""
        conditions.append(f"a synthetic {kind} over {format_rate(fraction)} of the face{moment}")
    elif any(case.occlusion for case in cases):
        conditions.append("synthetic occlusion")
    dataset = dataset_with_size(study, first.dataset) if with_size else study.name(first.dataset)
    return f"{dataset} with {join_with_and(conditions)} (protocol {first.protocol})"


def describe_probes(case: Case) -> str:
    """Count a case's probes, people and strangers, and the probes in which no face was found."""
    probes = case.probes
    text = f"{probes.mated.sum():,} probes of {len(np.unique(probes.person[probes.mated])):,} enrolled people"
    if len(case.roles) > 1:
        text += f" over {len(case.roles)} splits"
    if probes.stranger.any():
        strangers = format_count(len(np.unique(probes.person[probes.stranger])), "stranger", "strangers")
        text += f", and {probes.stranger.sum():,} probes of {strangers}"
    if n_faceless := int(np.sum(probes.mated & ~probes.has_face)):
        text += f"; {n_faceless:,} with no face found count as errors"
    if n_faceless_strangers := int(np.sum(probes.stranger & ~probes.has_face)):
        text += f"; {n_faceless_strangers:,} probes of strangers with no face found are left out"
    return text


def selected_ms(sweep: Sweep) -> float:
    """Return the ms per probe of features and method, at the settings that cross-validation selected."""
    return float(sweep.ms_total[sweep.cross_validated_points].mean())


def builtin_estimator(sweep: GridResults) -> str | None:
    """Return the class name of a method's estimator if it is one of fewface's, and otherwise None."""
    package = sweep.estimator.partition(".")[0]
    name = re.split("[.:]", sweep.estimator)[-1]
    return name if package == "fewface" and name in glossary.ESTIMATORS else None


def describe_method(sweep: GridResults) -> str:
    """Say what a method is, and what it runs on."""
    if not sweep.inputs:
        return f"Scores from a file, read as {sweep.fixed['scores']}."
    name = builtin_estimator(sweep)
    if name is None:
        description = f"The estimator {sweep.estimator}"
    elif name == "CNRClassifier" and sweep.fixed.get("locality") == 0:
        description = glossary.CRC
    elif name == "DMLANNClassifier" and sweep.fixed.items() >= {"start": "random", "n_clusters": 1}.items():
        description = glossary.ML_ANN
    else:
        description = glossary.ESTIMATORS[name]
    return f"{description}. {describe_setup(sweep)}"


def describe_setup(sweep: GridResults) -> str:
    """Return a sentence that gives a method's inputs and its fixed hyperparameters."""
    fixed = f", with {format_setting(sweep.fixed)}" if sweep.fixed else ""
    return f"It runs on {describe_inputs(sweep)}{fixed}."


def describe_inputs(sweep: GridResults) -> str:
    """Return a phrase for the inputs of a method's grid points."""
    return " or ".join(dict.fromkeys(map(_describe_input, sweep.inputs)))


def _describe_input(spec: Input) -> str:
    if isinstance(spec, JoinedInput):
        return " and ".join(map(_describe_input, spec.inputs))
    if isinstance(spec, PatchesInput):
        return _describe_patches(spec)
    return glossary.INPUTS.get(spec.kind) or f"the features of {', '.join(spec.user_code_paths) or spec.kind}"


def _describe_patches(spec: PatchesInput) -> str:
    text = "whole faces" if spec.grid == (1, 1) else "{}×{} patches".format(*spec.grid)
    if spec.normalize == "zscore":
        text += " as z-scores"
    virtual_samples = []
    if spec.symmetric:
        virtual_samples.append("mirrored")
    if spec.blends:
        virtual_samples.append("blended")
    if virtual_samples:
        text += f" of a gallery with {join_with_and(virtual_samples)} faces added"
    return text


def measure_name(case: Case) -> str:
    """Return the name of a case's main measure: its accuracy or, with enough strangers, its TPIR."""
    if case.target_fpir is None:
        return "accuracy"
    return "closed-set accuracy" if case.lacks_strangers else f"TPIR at {format_rate(case.target_fpir)} FPIR"


def measure_heading(case: Case) -> str:
    """Return the heading of the column that holds a case's main measure in percent."""
    if case.target_fpir is None or case.lacks_strangers:
        return f"{measure_name(case)} %"
    return f"TPIR % at {format_rate(case.target_fpir)} FPIR"


def ranking_measure(case: Case) -> str:
    """Return the name of the measure by which a case's methods are ranked and tested."""
    return "deployed TPIR" if case.ranks_by_deployed_tpir else measure_name(case)


def explain_measures(case: Case) -> Iterator[str]:
    """Yield sentences that define a case's measures, and relate them to what `fewface identify` does."""
    closed_set = "no probe is rejected, as with `fewface identify --closed-set`."
    by_default = (
        "Without that option, `fewface identify` rejects weak matches, and so identifies fewer probes."
    )
    if case.target_fpir is None:
        yield f"This test is closed-set: every probe is of an enrolled person, and {closed_set} {by_default}"
        return
    target = format_rate(case.target_fpir)
    if case.lacks_strangers:
        yield (
            "There are too few strangers (people who are not enrolled) to set a threshold for a "
            f"false-positive identification rate (FPIR) of {target}."
        )
        yield explain_stranger_shortage(case, [case.target_fpir])
        yield "Add strangers, where new people count for more than new photos, or state a higher rate."
        yield f"The results are therefore closed-set: {closed_set} {by_default}"
        return
    yield (
        "TPIR is the share of enrolled people's probes that are accepted and identified correctly. FPIR is "
        "the share of probes of strangers (people who are not enrolled) that are accepted. The threshold "
        f"aims at {target} FPIR, and is set on other strangers than those scored. For the closed-set "
        f"accuracy, {closed_set}"
    )
    if case.deployed:
        yield (
            "The deployed rates are what `fewface enroll` and `identify` give on the same splits, "
            "where the gallery sets its own threshold without seeing any stranger. They are for the "
            "setting in selected.yaml, which was selected on these probes."
        )
    if case.ranks_by_deployed_tpir:
        yield "The methods are ranked by their deployed TPIR."
    if not all(sweep.can_meet_fpir for sweep in case.sweeps.values()):
        yield f"A method with {NO_CONFIDENCE} would accept every stranger, so it is not ranked."


def explain_stranger_shortage(case: Case, rates: list[float]) -> str:
    """Say how many strangers a case has to set a threshold on, and how many each of some FPIRs needs."""
    needs = ", ".join(f"{format_rate(rate)} needs {open_set.strangers_needed(rate)}" for rate in rates)
    return (
        f"A threshold would be set on as few as {open_set.calibration_size(case.probes):,} probes of "
        f"strangers. Photos of one person are correlated, so these count as "
        f"{open_set.effective_calibration_size(case.probes):,} independent probes, and an FPIR of {needs}."
    )
