"""The results of a params file, as DataFrames and figures."""

import html
import io
import json
import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fewface.errors import InputError
from fewface.evaluation.identification.case import Case
from fewface.pipeline.job import Job
from fewface.pipeline.specs import ReportSpec
from fewface.pipeline.steps.shared import arrays
from fewface.reporting.document import Figure
from fewface.reporting.section_registry import find_section_writers
from fewface.reporting.study import Study
from fewface.reporting.tables import results
from fewface.reporting.text import findings
from fewface.reporting.text.wording import selected_ms
from fewface.reporting.writer import with_distinct_names
from fewface.workbench.frames import predictions_frame, splits_frame

_MAX_ROWS_SHOWN = 40  # Of the ranking, in a notebook.


class StudyFigure:
    """One of a report's plots. It displays itself in a notebook."""

    def __init__(self, figure: Figure) -> None:
        self._figure = figure
        self.caption = figure.caption
        self.points = pd.DataFrame(figure.points)  # The plotted data.

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the plot as PNG or PDF, according to the path's suffix."""
        suffix = Path(path).suffix.lower()
        if suffix not in (".png", ".pdf"):
            raise InputError(f"A figure is saved as .png or .pdf, and not as {Path(path).name}.")
        Path(path).write_bytes(self._figure.png if suffix == ".png" else self._figure.pdf())

    def _repr_png_(self) -> bytes:
        return self._figure.png


class StudyResults:
    """The results of a params file. `predictions` and `splits` name people and photos."""

    def __init__(self, study: Study, report: Job[ReportSpec]) -> None:
        self._study = study
        self.failures = list(map(str, study.failures))  # A sentence for each group of missing results.
        # Each case with its photos, which include another dataset's distractors, and their roles and people.
        self._cases = []
        for case, spec in zip(study.cases, report.spec.cases, strict=True):
            roles, person = map(np.array, arrays.load_each(report.path(spec.split), "roles", "person"))
            records = study.datasets[case.dataset].listing.records
            if len(person) > len(records):
                records += study.datasets[str(spec.protocol.distractors)].listing.records
            self._cases.append((case, records, roles, person))

    @cached_property
    def results(self) -> pd.DataFrame:
        """Return the rows of results.csv, with a further column ``param_NAME`` for each hyperparameter."""
        return _results_frame(results.result_rows(self._study))

    @cached_property
    def verification(self) -> pd.DataFrame:
        """Return the rows of verification.csv, with the same further columns."""
        return _results_frame(results.verification_rows(self._study))

    @cached_property
    def selected(self) -> dict[str, dict[str, Any]]:
        """Return each method's selected setting, as in selected.yaml, with the best method first."""
        return self._study.selection

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """Return each method's cross-validated accuracy and its time on each case, with the best first."""
        rows = []
        for case in self._study.cases:
            for sweep in case.ranking_with_variants:
                accuracy = _accuracy_columns(case.accuracy(sweep))
                rows.append(
                    _labels(case) | {"method": sweep.name} | accuracy | {"ms_total": selected_ms(sweep)}
                )
        for pair_case in self._study.pair_cases:
            labels = {"dataset": pair_case.dataset, "protocol": pair_case.full_protocol}
            for pair_sweep in pair_case.ranking:
                accuracy = _accuracy_columns(pair_sweep.cross_validated_metrics.accuracy)
                rows.append(
                    labels | {"method": pair_sweep.name} | accuracy | {"ms_total": pair_sweep.ms_per_pair()}
                )
        return pd.DataFrame(rows)

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Return a row for each probe, split and method, at the method's `selected` setting."""
        frames = []
        for case, records, _, person in self._cases:
            for name, sweep in case.sweeps.items():
                # A case may lack that setting, if its dataset cannot give the setting's input.
                settings = list(map(json.dumps, sweep.swept))
                selected = json.dumps(self.selected[name])
                point = settings.index(selected) if selected in settings else sweep.best_test_point
                frame = predictions_frame(records, person, sweep, point)
                frame["cross_validated_correct"] = sweep.cross_validated_hits
                params = json.dumps(sweep.fixed | sweep.swept[point], ensure_ascii=False)
                frames.append(_labelled(frame, _labels(case) | {"method": name, "params": params}))
        return _concatenated(frames)

    @cached_property
    def splits(self) -> pd.DataFrame:
        """Return the role of each photo in each split of each case of identification."""
        return _concatenated(
            _labelled(splits_frame(records, roles), _labels(case)) for case, records, roles, _ in self._cases
        )

    @cached_property
    def paired_tests(self) -> pd.DataFrame:
        """Return the report's tests of one method's accuracy against another's, with corrected p-values."""
        families = [(_labels(case), case.ranking_tests | case.ablation_tests) for case in self._study.cases]
        for case in self._study.pair_cases:
            families.append(({"dataset": case.dataset, "protocol": case.full_protocol}, case.accuracy_tests))
        return pd.DataFrame(
            labels | {"method": method, "against": other} | comparison._asdict()
            for labels, tests in families
            for (method, other), comparison in tests.items()
        )

    @cached_property
    def figures(self) -> dict[str, StudyFigure]:
        """Return the report's plots, by the stems of their files."""
        sections = (
            section for writer in find_section_writers("fewface.studies") for section in writer(self._study)
        )
        figures: dict[str, StudyFigure] = {}
        for block in (block for section in with_distinct_names(list(sections)) for block in section.blocks):
            if isinstance(block, Figure):
                figures[block.name] = StudyFigure(block)
        return figures

    def __repr__(self) -> str:
        ranking = self.ranking.to_string(index=False, max_rows=_MAX_ROWS_SHOWN, float_format="{:.3f}".format)
        return "\n\n".join([self._study.title, *findings.study_finding(self._study), ranking])

    def _repr_html_(self) -> str:
        page = io.StringIO()
        page.write(f"<h3>{html.escape(self._study.title)}</h3>")
        for paragraph in findings.study_finding(self._study):
            page.write(f"<p>{html.escape(paragraph)}</p>")
        self.ranking.to_html(
            page, index=False, max_rows=_MAX_ROWS_SHOWN, float_format="{:.3f}".format, na_rep=""
        )
        return page.getvalue()


def _labels(case: Case) -> dict[str, Any]:
    return {"dataset": case.dataset, "protocol": case.full_protocol, "gallery_size": case.gallery_size}


def _accuracy_columns(estimate: tuple[float, float, float] | None) -> dict[str, float]:
    return dict(zip(("accuracy", "accuracy_low", "accuracy_high"), estimate or [np.nan] * 3, strict=True))


def _labelled(frame: pd.DataFrame, labels: dict[str, Any]) -> pd.DataFrame:
    """Return a frame with constant columns in front of its own."""
    return frame.assign(**labels)[[*labels, *frame.columns]]


def _concatenated(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(list(frames) or [pd.DataFrame()], ignore_index=True)


def _results_frame(rows: list[dict[str, Any]]) -> pd.DataFrame:
    frame = pd.DataFrame(rows)
    for column in frame.columns.difference(["dataset", "protocol", "subset", "method", "params"]):
        frame[column] = pd.to_numeric(frame[column])  # A column that no method fills holds only None.
    return frame.join(pd.DataFrame(json.loads(row["params"]) for row in rows).add_prefix("param_"))
