"""Gather the results that the plan names, and write the report."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from fewface.evaluation.case import Case, Sweep
from fewface.evaluation.probes import Probes
from fewface.pipeline.job import Job
from fewface.pipeline.steps import arrays
from fewface.pipeline.steps.fetch import fetched
from fewface.pipeline.store import PARTIAL
from fewface.reporting.formats import printable
from fewface.reporting.results import runs
from fewface.reporting.sections import summary
from fewface.reporting.study import Data, Study
from fewface.reporting.writer import write_report

Failures = dict[tuple[str, str, str], int]  # grid points, by method, dataset and reason


def run(job: Job, out: Path) -> None:
    plan = job.settings
    datasets = {
        name: Data(
            fetched(job, about["fetch"]),
            faces=arrays.load(job.input(about["crop"])),
            found=arrays.load(job.input(about["crop"]), "found"),
            picture=arrays.load(job.input(about["crop"]), "picture"),
            patches=about["patches"],
        )
        for name, about in plan["datasets"].items()
    }
    failed: Failures = defaultdict(int)
    cases = [_case(job, about, datasets[about["dataset"]], failed) for about in plan["cases"]]
    failures = [
        printable(f"{method} on {dataset}, {n} result{'s' * (n > 1)}: {reason}")
        for (method, dataset, reason), n in failed.items()
    ]
    study = Study(
        plan["title"],
        plan["paper"],
        plan["seed"],
        plan["versions"],
        datasets,
        cases,
        plan["not_run"],
        failures,
    )
    write_report(study, out / "files")
    outcome = {"summary": summary(study), "failures": failures, "runs": runs(study)}
    (out / "outcome.json").write_text(json.dumps(outcome))
    if failures:
        (out / PARTIAL).touch()


def _case(job: Job, about: dict[str, Any], data: Data, failed: Failures) -> Case:
    roles, seed = arrays.load(job.input(about["split"]), "roles"), job.settings["seed"]
    probes = Probes.of(roles, data.person, data.found, seed)
    records = data.listing.records
    subsets = {"all": np.ones(len(records), bool)}
    for tag in sorted({tag for record in records for tag in record.tags}):
        subsets["tag all" if tag == "all" else tag] = np.array([tag in record.tags for record in records])
    if job.settings["halves"]:
        subsets |= {"development-half": data.person % 2 == 0, "other-half": data.person % 2 == 1}
    among = {name: images[probes.image] & probes.known for name, images in subsets.items()}
    sweeps = (_sweep(job, method, probes, about["dataset"], failed) for method in about["methods"])
    return Case(
        **{name: about[name] for name in ("dataset", "protocol", "gallery_size", "timed", "rates")},
        cover=about["cover"] and tuple(about["cover"]),
        seed=seed,
        roles=roles,
        probes=probes,
        subsets={name: chosen for name, chosen in among.items() if chosen.any()},
        sweeps={sweep.name: sweep for sweep in sweeps if sweep.results},
    )


def _sweep(job: Job, method: dict[str, Any], probes: Probes, dataset: str, failed: Failures) -> Sweep:
    about = {name: method[name] for name in ("name", "variant_of", "estimator", "input", "code", "fixed")}
    sweep = Sweep(**about, swept=[], keys=[], results=[], probes=probes)
    for swept, key in zip(method["swept"], method["keys"], strict=True):
        if job.store.has_result(key):
            with np.load(job.store.result(key)) as stored:
                sweep.results.append(dict(stored))
            sweep.swept.append(swept)
            sweep.keys.append(key)
        else:
            note = job.store.failure(key)
            reason = note.read_text(encoding="utf-8") if note.is_file() else "its job ended without a result"
            failed[sweep.name, dataset, reason[:500]] += 1
    return sweep
