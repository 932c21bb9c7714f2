"""What the results on pairs say, in plain words that name no person."""

from collections.abc import Iterator

import numpy as np

from fewface.evaluation.verification.case import PairCase
from fewface.evaluation.verification.pairs import Trials
from fewface.reporting.document import p_is, percent, span
from fewface.reporting.study import Study
from fewface.reporting.text.wording import listed, rate
from fewface.text import counted

DIGITS = 2  # as the field reports them


def pairs(case: PairCase) -> str:
    if not case.same_pairs:
        return "pairs that are not known to be the same for all"
    trials = case.ranking[0].trials
    n = int(trials.genuine.sum())
    people = f" of {trials.dyads.n_people:,} people" * trials.people_known
    return f"{n:,} genuine and {len(trials.genuine) - n:,} impostor pairs{people}"


def finding(study: Study, case: PairCase) -> str:
    """Who leads, by how much, and whether that is more than chance."""
    first, *others = case.ranking
    name, accuracy, eer = study.name(first.name), first.headline.accuracy, first.headline.eer
    if eer is None:
        return "no figure can be given, since no impostor pair has a score."
    errors = f"an equal error rate of {percent(eer.value, DIGITS)}%"
    if accuracy is None:
        return f"{name} has {errors} (95% interval {span(eer, DIGITS)}). The folds are too small for more."
    score = (
        f"{percent(accuracy.value, DIGITS)}% accuracy (95% interval {span(accuracy, DIGITS)}) and {errors}"
    )
    if not others or (rival := others[0].headline.accuracy) is None:
        return f"{name} gets {score}."
    second = study.name(others[0].name)
    if (test := case.accuracy_tests.get((first.name, others[0].name))) is None:
        return (
            f"{name} gets {score}, and {second} {percent(rival.value, DIGITS)}%. No paired test can be made."
        )
    if abs(test.difference) < 1e-12:
        return f"{name} gets {score}, and {second} is as accurate."
    chance = "is more than chance" if test.sign else "could be chance"
    side = "ahead of" if test.difference > 0 else "behind"
    lead = f"{percent(abs(test.difference), DIGITS)} points {side} {second}"
    lead += " on the pairs that both have" * (not case.same_pairs)
    return f"{name} leads with {score}. It is {lead}, which {chance} (corrected {p_is(test.p)})."


def _folds(trials: Trials) -> str:
    n = len(np.unique(trials.folds))
    if trials.folds_listed:
        return f"The pairs are in {n} folds. A fold's threshold and settings are the best on the others."
    return (
        f"The people are dealt into {n} folds. A pair's threshold and settings are the best on the pairs "
        "that have nobody from the folds of its own people."
    )


def method(case: PairCase) -> Iterator[str]:
    """How the figures come about."""
    yield from dict.fromkeys(_folds(sweep.trials) for sweep in case.ranking)
    if all(sweep.trials.people_known for sweep in case.ranking):
        yield "Intervals and tests allow for the pairs that share a person."
    if case.cohort is not None:
        others = counted(case.cohort, "other person", "other people")
        yield (
            f"A pair's first photo is enrolled with a cohort of {others}, and its second is the probe. "
            "Nearest neighbour gives the same score with any cohort."
        )
    if any(len(set(sweep.choices)) > 1 for sweep in case.sweeps.values()):
        yield "Where folds chose different settings, scores are in standard deviations of the impostors'."


def remarks(study: Study, case: PairCase) -> Iterator[str]:
    """What the reader must know of these pairs."""
    if turned := [
        study.name(s.name) for s in case.ranking if not s.inputs and s.fixed["scores"] == "distances"
    ]:
        yield f"Read as distances, and negated so that higher is more alike: {listed(turned)}."
    if blind := [study.name(sweep.name) for sweep in case.ranking if not sweep.trials.people_known]:
        yield (
            f"The scores of {listed(blind)} name no people, so their pairs are taken to be independent. If "
            "people recur, the intervals are too narrow and the p-values too small."
        )
    if not case.same_pairs:
        yield "Each method's figures are for its own pairs, and each paired test for those that both have."
    if refused := [own for own in case.stated_rates if own not in case.rates]:
        needs = listed([f"{rate(own)} needs {round(1 / own):,}" for own in refused])
        n = max(sweep.trials.dyads.n_impostors for sweep in case.ranking)
        yield f"Some false-accept rates are left out: there are {n:,} different pairs of people, and {needs}."
    missing = {study.name(s.name): int(np.isnan(s.headline.scores).sum()) for s in case.ranking}
    if any(missing.values()):
        counts = listed([f"{n:,} for {name}" for name, n in missing.items() if n])
        if len(set(missing.values())) == 1:
            counts = f"{max(missing.values()):,}"
        yield (
            f"Pairs that lack a face, and so a score: {counts}. All count as errors in the accuracy. The "
            "genuine ones are false non-matches, and the others are left out of the false-match rate."
        )
