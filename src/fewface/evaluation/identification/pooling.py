"""Probes that are several photos of one person."""

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.splits.roles import Role, probes_of
from fewface.recognition.estimators.answers import Answers


def _by_person(chosen: NDArray[np.bool_], person: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.flatnonzero(chosen)[np.argsort(person[chosen], kind="stable")]


def pool(role: NDArray[np.int8], person: NDArray[np.int64], size: int, most: int | None) -> None:
    """Join each person's probes, in order, into at `most` pools of `size`. Those left over are not used."""
    photos = _by_person(probes_of(role), person)
    who = person[photos]
    place = np.arange(len(who)) - np.searchsorted(who, who)
    n_pools = np.minimum(np.bincount(who)[who] // size, most or len(who))
    role[photos[place % size > 0]] = Role.POOLED
    role[photos[place // size >= n_pools]] = Role.UNUSED


def pools_of(role: NDArray[np.int8], person: NDArray[np.int64]) -> NDArray[np.int64]:
    """A row of photos for each probe of one split, in the order of their first photos.

    >>> pools_of(np.array([1, 2, 3, 5, 5]), np.array([0, 0, 1, 1, 0])).tolist()
    [[1, 4], [2, 3]]
    """
    probes = probes_of(role)
    pools = _by_person(probes | (role == Role.POOLED), person).reshape(probes.sum(), -1)
    return pools[np.argsort(pools[:, 0])]


def pooled(answers: Answers, classes: NDArray[np.int64], found: NDArray[np.bool_]) -> Answers:
    """Join the answers for the photos of each pool, which is a row of `found`. One with no face has no say.

    Scores are averaged. Without scores the surest photo answers, and without a confidence the photos vote.
    """
    if found.shape[1] == 1:
        return answers
    counts, each = found | ~found.any(axis=1, keepdims=True), np.arange(len(found))
    if answers.n_distances is not None:
        answers = answers._replace(n_distances=answers.n_distances.reshape(found.shape).sum(axis=1))
    if answers.scores is not None:
        scores = answers.scores.reshape(*found.shape, -1).mean(axis=1, where=counts[..., None])
        return answers._replace(
            label=classes[scores.argmax(axis=1)], confidence=scores.max(axis=1), scores=scores
        )
    labels = answers.label.reshape(found.shape)
    if answers.confidence is None:
        votes = np.sum((labels[:, :, None] == labels[:, None]) & counts[:, None], axis=2)
        return answers._replace(label=labels[each, (votes * counts).argmax(axis=1)])
    confidence = np.where(counts, answers.confidence.reshape(found.shape), -np.inf)
    return answers._replace(label=labels[each, confidence.argmax(axis=1)], confidence=confidence.max(axis=1))
