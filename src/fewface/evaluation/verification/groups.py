"""Error rates by group at one threshold, which show whether it serves all alike. A group is a user's tag."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.stats.by_person import CONFIDENCE, Estimate
from fewface.evaluation.stats.cluster_robust import ClusterRobustVariance
from fewface.evaluation.verification.case import PairCase
from fewface.evaluation.verification.metrics import VerificationMetrics

DEFAULT_FMR = 0.01  # The false-match rate that sets the groups' threshold, unless a stated one is supported.


class GroupRates(NamedTuple):
    """One group's error rates. A rate is None if the group has no pair to measure it on."""

    fmr: Estimate | None  # The false-match rate: the share of impostor pairs that are accepted.
    fnmr: Estimate | None  # The false-non-match rate: the share of genuine pairs that are rejected.
    no_face: Estimate | None  # The share of photos in which no face was found.


class GroupGap(NamedTuple):
    """The largest difference in one error rate between the groups of one family of tags."""

    rate: str  # The name of a field of `GroupRates`.
    highest: str  # The tag with the highest rate.
    lowest: str  # The tag with the lowest rate.
    size: Estimate


def group_threshold_fmr(case: PairCase) -> float | None:
    """Return the false-match rate over all pairs that sets the groups' threshold, or None to use the EER.

    It is the first of the stated rates, or else the default, that every method's pairs support.
    """
    for fmr in [*case.stated_fars, DEFAULT_FMR]:
        if all(sweep.pairs.supports(fmr) for sweep in case.sweeps.values()):
            return fmr
    return None


class GroupAnalysis:
    """One method's error rates in each group, at the threshold for an overall `fmr`, or at the EER for None.

    `rates` has those of "all" first, and then those of each tag.
    """

    def __init__(self, metrics: VerificationMetrics, fmr: float | None) -> None:
        roc, pairs = metrics.roc, metrics.pairs
        assert roc is not None
        self.threshold = float(roc.threshold[roc.index_at_fmr(fmr) if fmr else roc.eer_index])
        self._pairs = pairs
        self._photos_by_tag = {"all": np.ones(pairs.photos.shape, bool)} | pairs.tags
        self._metrics_by_tag = {tag: metrics.select_pairs(among) for tag, among in pairs.subsets.items()}
        self.rates = {tag: self._group_rates(tag, CONFIDENCE) for tag in self._photos_by_tag}

    def counts(self, tag: str) -> tuple[int, int]:
        """Return a group's numbers of genuine and of impostor pairs."""
        if tag not in self._metrics_by_tag:
            return 0, 0
        genuine = self._metrics_by_tag[tag].pairs.genuine
        return int(genuine.sum()), int((~genuine).sum())

    def _group_rates(self, tag: str, confidence: float) -> GroupRates:
        no_face = self._no_face_share(self._photos_by_tag[tag], confidence)
        metrics = self._metrics_by_tag.get(tag)
        if metrics is None:
            return GroupRates(None, None, no_face)
        return GroupRates(
            metrics.fmr(self.threshold, confidence), metrics.fnmr(self.threshold, confidence), no_face
        )

    def _no_face_share(self, among: NDArray[np.bool_], confidence: float) -> Estimate:
        """Return the share of some photos that have no face. A photo in several pairs counts once."""
        _, distinct = np.unique(self._pairs.photos[among], return_index=True)
        people = self._pairs.people[among][distinct]
        no_face = self._pairs.no_face[among][distinct]
        by_person = ClusterRobustVariance(np.column_stack([people, people]))
        return by_person.share(no_face, np.ones(len(distinct), bool), confidence)

    def gaps(self) -> Iterator[GroupGap]:
        """Yield the largest gap in each error rate within each family of tags.

        Tags that are equal up to a colon or an equals sign, as ``age:20s`` and ``age:30s``, are a family.
        """
        families = defaultdict(list)
        for tag in list(self.rates)[1:]:
            families[re.sub("[^:=]*$", "", tag)].append(tag)
        for tags in families.values():
            for rate in GroupRates._fields:
                if gap := self._largest_gap(tags, rate):
                    yield gap

    def _largest_gap(self, tags: list[str], rate: str) -> GroupGap | None:
        """Return the largest gap in one rate between some groups, or None if fewer than two have that rate.

        The largest of many gaps is large by chance, so its interval has Bonferroni's correction for them all.
        """
        estimates = {tag: getattr(self.rates[tag], rate) for tag in tags}
        values = {tag: estimate.value for tag, estimate in estimates.items() if estimate}
        if len(values) < 2:
            return None
        lowest, *_, highest = sorted(values, key=values.__getitem__)
        confidence = 1 - (1 - CONFIDENCE) / math.comb(len(values), 2)
        a, b = (getattr(self._group_rates(tag, confidence), rate) for tag in (highest, lowest))
        return GroupGap(rate, highest, lowest, _difference(a, b))


def _difference(a: Estimate, b: Estimate) -> Estimate:
    """Return the difference of two independent shares, with Newcombe's interval."""
    gap = a.value - b.value
    below = math.hypot(a.value - a.low, b.high - b.value)
    above = math.hypot(a.high - a.value, b.value - b.low)
    return Estimate(gap, gap - below, gap + above)
