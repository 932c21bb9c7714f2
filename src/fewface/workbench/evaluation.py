"""`fewface.evaluate`: measuring one estimator in the caller's process, as the workflow would."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewface.datasets.catalog import BUILTIN_DATASETS
from fewface.evaluation.identification.case import Case, Sweep
from fewface.evaluation.identification.probe_batch import ResultColumns, answer_probes, concatenate_columns
from fewface.pipeline.specs import SharedFit
from fewface.pipeline.steps.evaluate import fit_each_repeat
from fewface.pipeline.steps.shared import arrays
from fewface.recognition.estimators.building import chain_of_estimator
from fewface.workbench.dataset import Dataset, PreparedCase, load_dataset

if TYPE_CHECKING:
    import pandas as pd

_NO_PRECOMPUTING = SharedFit(points=[], precomputed={})


@cache
def _load_builtin(name: str, folder: Path) -> Dataset:
    """Return a built-in dataset, which never changes. An input's relative paths start from `folder`."""
    return load_dataset(name)


class Evaluation:
    """One estimator's results on one case."""

    def __init__(self, dataset: Dataset, prepared: PreparedCase, columns: ResultColumns) -> None:
        self._dataset = dataset
        self._job = prepared.job
        sweep = Sweep(
            "", None, "", [self._job.spec.input], "", {}, [{}], [""], [columns], prepared.case.probes
        )
        self._case: Case = replace(prepared.case, sweeps={"": sweep})
        self._sweep = self._case.sweeps[""]

    @property
    def accuracy(self) -> float | None:
        """Return the rank-1 accuracy or, with strangers, the TPIR at the target FPIR.

        It is None if the strangers are too few for that rate, or if the estimator gives no scores.
        """
        if self._case.lacks_strangers or not self._sweep.can_meet_fpir:
            return None
        return float(self._sweep.correct[0, self._case.probes.mated].mean())

    @property
    def interval(self) -> tuple[float, float] | None:
        """Return the 95% interval of the `accuracy`."""
        estimate = self._case.accuracy(self._sweep, 0)
        return (estimate.low, estimate.high) if estimate else None

    @property
    def closed_set_accuracy(self) -> float:
        """Return the share of enrolled people's probes whose best match is right."""
        return float(self._sweep.closed_set.correct[0, self._case.probes.mated].mean())

    @property
    def fpir(self) -> float | None:
        """Return the measured share of strangers' probes that were accepted, if there is a TPIR."""
        return self._case.measured_fpir(self._sweep, 0)

    @cached_property
    def predictions(self) -> "pd.DataFrame":
        """Return a row for each probe and split."""
        from fewface.workbench.frames import predictions_frame  # Most trials need no pandas.

        person = arrays.load(self._job.path(self._job.spec.split), "person")
        return predictions_frame(self._dataset.listing.records, person, self._sweep, 0)

    def __repr__(self) -> str:
        accuracy = "None" if self.accuracy is None else f"{self.accuracy:.4f}"
        return f"<Evaluation: accuracy {accuracy} on {self._case.probes.mated.sum():,} probes>"


def evaluate(
    estimator: Any,
    dataset: Dataset | str | os.PathLike[str],
    input: str | Mapping[str, Any] = "patches",
    protocol: str | Mapping[str, Any] = "one-photo",
    seed: int = 0,
) -> Evaluation:
    """Fit a clone of an estimator on each gallery of a protocol, and identify the probes.

    `input` is the name of a kind of input, or its settings in a params file with their ``kind``. `protocol`
    is "one-photo", a value of a protocol's key ``gallery``, or all its settings. The dataset keeps its
    feature vectors and splits, so a further call costs little more than the estimator does.
    """
    if not isinstance(dataset, Dataset):
        is_builtin = isinstance(dataset, str) and dataset in BUILTIN_DATASETS
        dataset = _load_builtin(str(dataset), Path.cwd()) if is_builtin else load_dataset(dataset)
    if isinstance(protocol, str):
        protocol = {} if protocol == "one-photo" else {"gallery": protocol}
    prepared = dataset.prepare(
        {"kind": input} if isinstance(input, str) else dict(input), dict(protocol), seed
    )
    job = prepared.job
    model = chain_of_estimator(estimator, job.spec.input, seed)
    needs_scores = bool(prepared.case.target_fpir) or prepared.case.probes.pool.shape[1] > 1
    repeats = [
        answer_probes(fitted, prepared.probe_batches[repeat], needs_scores)
        for repeat, (fitted, _) in enumerate(fit_each_repeat(job, _NO_PRECOMPUTING, model))
    ]
    return Evaluation(dataset, prepared, concatenate_columns(repeats))
