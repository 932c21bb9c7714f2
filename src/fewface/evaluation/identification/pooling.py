"""Pooled probes: several photos of one person that get one answer."""

import numpy as np
from numpy.typing import NDArray

from fewface.evaluation.splits.roles import Role, mark_probes
from fewface.recognition.estimators.predictions import Predictions


def _indices_by_person(mask: NDArray[np.bool_], person: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.flatnonzero(mask)[np.argsort(person[mask], kind="stable")]


def assign_pools(
    role: NDArray[np.int8], person: NDArray[np.int64], pool_size: int, max_pools: int | None
) -> None:
    """Group each person's probe photos, in order, into at most `max_pools` pools, changing `role` in place.

    A pool's first photo keeps its role, and the others become `POOLED`. Photos left over become `UNUSED`.
    """
    photos = _indices_by_person(mark_probes(role), person)
    owner = person[photos]
    position = np.arange(len(owner)) - np.searchsorted(owner, owner)  # Among the photos of the same person.
    n_pools = np.minimum(np.bincount(owner)[owner] // pool_size, max_pools or len(owner))
    role[photos[position % pool_size > 0]] = Role.POOLED
    role[photos[position // pool_size >= n_pools]] = Role.UNUSED


def group_probe_photos(role: NDArray[np.int8], person: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the photos of each probe of one split as (probes, pool size), ordered by their first photos.

    >>> group_probe_photos(np.array([1, 2, 3, 5, 5]), np.array([0, 0, 1, 1, 0])).tolist()
    [[1, 4], [2, 3]]
    """
    probes = mark_probes(role)
    pools = _indices_by_person(probes | (role == Role.POOLED), person).reshape(probes.sum(), -1)
    return pools[np.argsort(pools[:, 0])]


def pool_answers(
    answers: Predictions, classes: NDArray[np.int64], has_face: NDArray[np.bool_]
) -> Predictions:
    """Combine the answers for each pool's photos into one. `has_face` is (pools, pool size).

    Scores are averaged. Without scores, the most confident photo answers, and without a confidence the photos
    vote. A photo without a face is ignored, unless no photo of its pool has one.
    """
    if has_face.shape[1] == 1:
        return answers
    used = has_face | ~has_face.any(axis=1, keepdims=True)
    pools = np.arange(len(used))
    if answers.n_distances is not None:
        answers = answers._replace(n_distances=answers.n_distances.reshape(used.shape).sum(axis=1))
    if answers.scores is not None:
        scores = answers.scores.reshape(*used.shape, -1).mean(axis=1, where=used[..., None])
        return answers._replace(
            label=classes[scores.argmax(axis=1)], confidence=scores.max(axis=1), scores=scores
        )
    labels = answers.label.reshape(used.shape)
    if answers.confidence is None:
        votes = np.sum((labels[:, :, None] == labels[:, None]) & used[:, None], axis=2)
        return answers._replace(label=labels[pools, (votes * used).argmax(axis=1)])
    confidence = np.where(used, answers.confidence.reshape(used.shape), -np.inf)
    return answers._replace(label=labels[pools, confidence.argmax(axis=1)], confidence=confidence.max(axis=1))
