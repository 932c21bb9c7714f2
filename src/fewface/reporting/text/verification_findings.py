"""The sentences that sum up and qualify the results of verification. They name no person."""

from collections.abc import Iterator

import numpy as np

from fewface.evaluation.verification.case import PairCase
from fewface.evaluation.verification.pairs import VerificationPairs
from fewface.reporting.document import (
    format_difference_interval,
    format_interval,
    format_p_clause,
    format_percent,
)
from fewface.reporting.study import Study
from fewface.reporting.text.wording import format_rate, join_with_and
from fewface.text import format_count

PAIR_DIGITS = 2  # The decimals of a percentage, as is usual for results of verification.


def describe_pairs(case: PairCase) -> str:
    """Return a phrase that counts a case's pairs and people."""
    if not case.same_pairs:
        return "pairs that may differ between the methods"
    trials = case.ranking[0].pairs
    n_genuine = int(trials.genuine.sum())
    text = f"{n_genuine:,} genuine and {len(trials.genuine) - n_genuine:,} impostor pairs"
    if trials.people_known:
        text += f" of {trials.cluster_robust.n_people:,} people"
    return text


def case_finding(study: Study, case: PairCase) -> str:
    """Say which method leads on a case, by how much, and whether that is significant."""
    first, *others = case.ranking
    name = study.name(first.name)
    accuracy, eer = first.cross_validated_metrics.accuracy, first.cross_validated_metrics.eer
    if eer is None:
        return "no result can be given, since no impostor pair has a score."
    error_rate = f"an equal error rate of {format_percent(eer.value, PAIR_DIGITS)}%"
    if accuracy is None:
        return (
            f"{name} has {error_rate} (95% interval {format_interval(eer, PAIR_DIGITS)}). The folds are too "
            "small to cross-validate a threshold, so there is no accuracy."
        )
    result = (
        f"{format_percent(accuracy.value, PAIR_DIGITS)}% accuracy "
        f"(95% interval {format_interval(accuracy, PAIR_DIGITS)}) and {error_rate}"
    )
    second_accuracy = others[0].cross_validated_metrics.accuracy if others else None
    if second_accuracy is None:
        return f"{name} gets {result}."
    second = study.name(others[0].name)
    test = case.accuracy_tests.get((first.name, others[0].name))
    if test is None:
        return (
            f"{name} gets {result}, and {second} gets {format_percent(second_accuracy.value, PAIR_DIGITS)}% "
            "accuracy. No paired test can be made."
        )
    if abs(test.difference) < 1e-12:
        return f"{name} gets {result}, and {second} is as accurate."
    side = "ahead of" if test.difference > 0 else "behind"
    margin = f"{format_percent(abs(test.difference), PAIR_DIGITS)} points {side} {second}"
    if not case.same_pairs:
        margin += " on the pairs that both have"
    margin += f" (95% interval {format_difference_interval(test, PAIR_DIGITS)})"
    significance = "statistically significant" if test.sign else "not statistically significant"
    p_clause = format_p_clause(test)
    return f"{name} leads with {result}. It is {margin}, which is {significance} (corrected {p_clause})."


def _describe_folds(trials: VerificationPairs) -> str:
    n_folds = len(np.unique(trials.folds))
    if trials.folds_listed:
        return (
            f"The pairs are in {n_folds} folds. Each fold is scored with the threshold and the setting that "
            "did best on the other folds."
        )
    return (
        f"The people are divided into {n_folds} folds. Each pair is scored with the threshold and the "
        "setting that did best on the pairs that have nobody from the folds of its people."
    )


def describe_procedure(case: PairCase) -> Iterator[str]:
    """Yield sentences on how a case's scores, thresholds and intervals are obtained."""
    yield from dict.fromkeys(_describe_folds(sweep.pairs) for sweep in case.ranking)
    if all(sweep.pairs.people_known for sweep in case.ranking):
        yield "Intervals and tests allow for the dependence between pairs that share a person."
    if case.background_people is not None:
        others = format_count(case.background_people, "other person", "other people")
        yield (
            f"A pair's first photo is enrolled in a background gallery of {others}, and its second photo is "
            "the probe. The score of a nearest-neighbour method does not depend on that gallery."
        )
    if any(len(set(sweep.cross_validated_points)) > 1 for sweep in case.sweeps.values()):
        yield (
            "Where the folds selected different settings, scores are standardized by the mean and the "
            "standard deviation of the impostor scores."
        )


def caveats(study: Study, case: PairCase) -> Iterator[str]:
    """Yield what the reader must know to interpret a case's results."""
    negated = [
        study.name(sweep.name)
        for sweep in case.ranking
        if not sweep.inputs and sweep.fixed["scores"] == "distances"
    ]
    if negated:
        yield f"Read as distances, and negated so that higher is more alike: {join_with_and(negated)}."
    anonymous = [study.name(sweep.name) for sweep in case.ranking if not sweep.pairs.people_known]
    if anonymous:
        yield (
            f"The score files of {join_with_and(anonymous)} name no people, so their pairs are assumed to be "
            "independent. If a person is in several pairs, the intervals are too narrow and the p-values are "
            "too small."
        )
    if not case.same_pairs:
        yield "Each method is scored on its own pairs. A paired test uses the pairs that both methods have."
    unsupported = [rate for rate in case.stated_fars if rate not in case.reported_fars]
    if unsupported:
        needs = join_with_and([f"{format_rate(rate)} needs {round(1 / rate):,}" for rate in unsupported])
        n_available = max(sweep.pairs.cluster_robust.n_pairs_of_people for sweep in case.ranking)
        yield (
            f"Some false-accept rates are left out: the impostor pairs hold {n_available:,} different pairs "
            f"of people, and {needs}."
        )
    n_unscored = {
        study.name(sweep.name): int(np.isnan(sweep.cross_validated_metrics.scores).sum())
        for sweep in case.ranking
    }
    if any(n_unscored.values()):
        if len(set(n_unscored.values())) == 1:
            counts = f"{max(n_unscored.values()):,}"
        else:
            counts = join_with_and([f"{n:,} for {name}" for name, n in n_unscored.items() if n])
        yield (
            f"Pairs without a score, because no face was found in a photo: {counts}. All count as errors in "
            "the accuracy. The genuine ones are false non-matches, and the impostor ones are left out of the "
            "false-match rate."
        )
