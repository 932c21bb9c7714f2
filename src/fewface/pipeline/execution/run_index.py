"""The part of a plan that the Snakefile needs in order to declare rules.

Snakemake reads the Snakefile again in each process that it starts for a cluster's job or a ``run:`` rule.
Those processes load the index that the main one saved, and neither plan nor take the project's lock.
"""

import json
from dataclasses import asdict, dataclass
from typing import Self

from fewface.errors import InputError, suggest
from fewface.files.atomic import write_if_changed
from fewface.pipeline.cache.store import Store, path_name
from fewface.pipeline.specs import SPECS, Output


@dataclass(frozen=True)
class RunIndex:
    """The paths of one run, and the names of its jobs."""

    params: str  # The params file.
    report_folder: str  # Where its report is published.
    report: Output
    builtin_fetches: list[Output]  # The fetch job of each built-in dataset.
    names: list[tuple[Output, tuple[str, ...]]]  # Each output with the values of its wildcards.

    def save(self, store: Store) -> None:
        write_if_changed(store.lock_file("index"), json.dumps(asdict(self)))

    @classmethod
    def load(cls, store: Store) -> Self:
        return cls(**json.loads(store.lock_file("index").read_bytes()))

    def find(self, step: str, **wanted: str) -> list[Output]:
        """Return a rule's outputs whose wildcards have these values. Raise `InputError` if there is none.

        A name also matches its variations, as ``hog`` does ``hog.k-2``.
        """
        if step not in SPECS:
            raise InputError(f"fewface has no step {step!r}. {suggest(step, SPECS)}")
        wildcards = SPECS[step].wildcards
        jobs = [
            (output, dict(zip(wildcards, map(path_name, names), strict=True)))
            for output, names in self.names
            if output.startswith(f"{step}/")
        ]
        if not jobs:
            raise InputError(f"{self.params} needs no {step!r} job.")
        for wildcard, name in wanted.items():
            if wildcard not in wildcards:
                raise InputError(
                    f"The wildcards of {step!r} are {', '.join(wildcards)}, and not {wildcard!r}."
                )
            choices = dict.fromkeys(names[wildcard] for _, names in jobs)
            jobs = [job for job in jobs if f"{job[1][wildcard]}.".startswith(f"{path_name(str(name))}.")]
            if not jobs:
                raise InputError(
                    f"No {step!r} job has the {wildcard} {name!r}. There are: {', '.join(choices)}."
                )
        return list(dict.fromkeys(output for output, _ in jobs))
