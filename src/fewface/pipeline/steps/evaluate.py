"""Sweep one method on one split. Each grid point is stored alone, so only new points are computed."""

import inspect
import json
import logging
from collections import defaultdict
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import clone

from fewface.config.estimators import build
from fewface.evaluation.protocols import Role, probes_of
from fewface.evaluation.trial import Columns, join, run_probes, sweep_probes
from fewface.files import replacing, write_if_changed
from fewface.pipeline.job import Job
from fewface.pipeline.steps import arrays
from fewface.pipeline.steps.galleries import galleries

Pending = list[tuple[dict[str, Any], Any]]  # grid points and their estimators


def run(job: Job, out: Path) -> None:
    groups: dict[str, Pending] = defaultdict(list)
    for point in job.settings["points"]:
        if not all(map(job.store.has_result, point["results"].values())):
            estimator = build(
                point["recipe"], Path(job.context["folder"]), job.settings["seed"], **job.settings["offered"]
            )
            at_query = getattr(estimator, "query_params", ())
            at_fit = {k: v for k, v in point["recipe"]["params"].items() if k not in at_query}
            groups[json.dumps([at_fit, point["needs"]], sort_keys=True)].append((point, estimator))
    for group in groups.values():
        try:
            results = _evaluate(job, group)
        except Exception as error:  # a method may raise anything, and the others must still finish
            logging.exception("%s failed", group[0][0]["recipe"])
            for point, _ in group:
                for key in point["results"].values():
                    write_if_changed(job.store.failure(key), f"{type(error).__name__}: {error}")
            continue
        job.store.require_planned_code()
        for key, columns in results.items():
            with replacing(job.store.result(key)) as temporary, temporary.open("wb") as file:
                np.savez_compressed(file, allow_pickle=False, **columns)


def _evaluate(job: Job, group: Pending) -> dict[str, Columns]:
    """The missing results of grid points that share one fit, by key."""
    first, template = group[0]
    person, roles = (arrays.load(job.input("split"), name) for name in ("person", "roles"))
    parts: dict[str, list[Columns]] = defaultdict(list)
    for repeat, (gallery, labels) in enumerate(galleries(job)):
        extra: dict[str, Any] = {
            name: arrays.load(job.input(source), str(repeat)) for name, source in first["needs"].items()
        }
        generic = roles[repeat] == Role.GENERIC
        if generic.any() and "generic" in inspect.signature(template.fit).parameters:
            extra["generic"] = arrays.take(arrays.load(job.input("clean")), generic), person[generic]
        if job.settings["timed"] and repeat == 0:
            clone(template).fit(gallery.copy(), labels.copy(), **extra)  # loads compiled code
        estimator = clone(template)
        start = perf_counter()
        estimator.fit(gallery, labels, **extra)
        fit_seconds = np.array([perf_counter() - start])

        images = np.flatnonzero(probes_of(roles[repeat]))
        for probes in first["results"]:
            missing = [
                (p["results"][probes], e) for p, e in group if not job.store.has_result(p["results"][probes])
            ]
            if not missing:
                continue
            rows = partial(arrays.take, arrays.load(job.input(probes)))
            if at_query := getattr(estimator, "query_params", ()):
                settings = [{name: getattr(own, name) for name in at_query} for _, own in missing]
                found = sweep_probes(estimator, settings, rows, images, person[images])
            else:
                found = [run_probes(estimator, rows, images, person[images])]
            for (key, _), columns in zip(missing, found, strict=True):
                parts[key].append(columns | {"fit_seconds": fit_seconds})
    return {key: join(repeats) for key, repeats in parts.items()}
