"""Whether one threshold serves all groups alike. A group is a tag that the user has given."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.stats.by_person import CONFIDENCE, Estimate
from fewface.evaluation.stats.cluster_robust import Dyads
from fewface.evaluation.verification.case import PairCase
from fewface.evaluation.verification.metrics import Scored

DEFAULT_RATE = 0.01


class Rates(NamedTuple):
    """A group's shares of pairs falsely matched and falsely not, and of photos with no face."""

    fmr: Estimate | None
    fnmr: Estimate | None
    no_face: Estimate | None


class Gap(NamedTuple):
    """Between the groups of one family of tags with the highest and the lowest of a field of `Rates`."""

    rate: str
    highest: str
    lowest: str
    size: Estimate


def shared_rate(case: PairCase) -> float | None:
    """The false-match rate over all pairs that sets the threshold. None stands for the equal error rate."""
    rates, sweeps = [*case.stated_rates, DEFAULT_RATE], case.sweeps.values()
    return next((rate for rate in rates if all(sweep.trials.supports(rate) for sweep in sweeps)), None)


class Groups:
    """One method's groups, at the one threshold of a `shared_rate`."""

    def __init__(self, scored: Scored, rate: float | None) -> None:
        roc, trials = scored.roc, scored.trials
        assert roc is not None
        self.threshold = float(roc.threshold[roc.at(rate) if rate else roc.at_eer])
        self._scored = scored
        self._photos = {"all": np.ones(trials.photos.shape, bool)} | trials.tags
        self._pairs = {tag: scored.only(among) for tag, among in trials.subsets.items()}
        self.rates = {tag: self._rates(tag, CONFIDENCE) for tag in self._photos}

    def counts(self, tag: str) -> tuple[int, int]:
        """A group's genuine and impostor pairs."""
        genuine = self._pairs[tag].trials.genuine if tag in self._pairs else np.zeros(0, bool)
        return int(genuine.sum()), int((~genuine).sum())

    def _rates(self, tag: str, confidence: float) -> Rates:
        pairs, no_face = self._pairs.get(tag), self._no_face(self._photos[tag], confidence)
        if pairs is None:
            return Rates(None, None, no_face)
        return Rates(pairs.fmr(self.threshold, confidence), pairs.fnmr(self.threshold, confidence), no_face)

    def _no_face(self, among: NDArray[np.bool_], confidence: float) -> Estimate:
        trials = self._scored.trials
        _, once = np.unique(trials.photos[among], return_index=True)
        people, missing = trials.people[among][once], trials.faceless[among][once]
        return Dyads(np.column_stack([people, people])).share(missing, np.ones(len(once), bool), confidence)

    def gaps(self) -> Iterator[Gap]:
        """The largest of many gaps is large by chance, so its interval is widened for all that there are.

        Tags that start alike before a colon or an equals sign, as ``age:20s`` and ``age:30s``, are a family.
        """
        families = defaultdict(list)
        for tag in list(self.rates)[1:]:
            families[re.sub("[^:=]*$", "", tag)].append(tag)
        for tags in families.values():
            for rate in Rates._fields:
                values = {tag: own.value for tag in tags if (own := getattr(self.rates[tag], rate))}
                if len(values) > 1:
                    lowest, *_, highest = sorted(values, key=values.__getitem__)
                    confidence = 1 - (1 - CONFIDENCE) / math.comb(len(values), 2)
                    a, b = (getattr(self._rates(tag, confidence), rate) for tag in (highest, lowest))
                    yield Gap(rate, highest, lowest, _difference(a, b))


def _difference(a: Estimate, b: Estimate) -> Estimate:
    """Newcombe's interval, from those of two independent shares."""
    gap = a.value - b.value
    below, above = (
        math.hypot(a.value - a.low, b.high - b.value),
        math.hypot(a.high - a.value, b.value - b.low),
    )
    return Estimate(gap, gap - below, gap + above)
