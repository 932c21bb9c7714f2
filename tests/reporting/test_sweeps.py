"""Scattered sweeps, and selected values at the edge of a search."""

import re
from dataclasses import replace

import numpy as np
import pytest
from sklearn.model_selection import ParameterGrid

from fewface.reporting.document import Figure
from fewface.reporting.plots import scatter_plots
from fewface.reporting.search_space import is_logarithmic, is_scattered
from fewface.reporting.sections.edges import edges, find_edges
from fewface.reporting.sections.protocols import protocols
from fewface.reporting.tables.formats import to_markdown
from fewface.reporting.terminal import terminal_summary
from fewface.reporting.writer import write_report

DRAWS = {
    "ridge": lambda rng: float(10 ** rng.uniform(-4, 1)),
    "locality": lambda rng: float(rng.uniform(0, 2)),
    "input.cell": lambda rng: int(rng.integers(4, 40)),
    "max_iter": lambda rng: int(10 ** rng.uniform(0, 3)),
    "threshold": lambda rng: float(rng.uniform(0, 0.1)) if rng.random() < 0.8 else None,
}


def drawn(*names, seed=0, **grid):
    rng = np.random.default_rng(seed)
    samples = [{name: DRAWS[name](rng) for name in names} for _ in range(40)]
    return [sample | point for sample in samples for point in ParameterGrid(grid)]


def with_sweep(study, swept, best, method="cnr"):
    """Return a study of one method, which is right only at the grid points that `best` accepts."""
    case = study.cases[0]
    sweep = case.sweeps[method].select_points([0] * len(swept))
    answers = [np.where(best(point), case.probes.person, -1) for point in swept]
    sweep = replace(sweep, swept=swept, results=[sweep.results[0] | {"answer": answer} for answer in answers])
    return replace(study, cases=[replace(case, sweeps={method: sweep})], names={}, failures=[])


@pytest.mark.parametrize("seed", range(10))
def test_random_points_are_scattered_on_the_scale_they_were_drawn_on(seed):
    for names in (["ridge"], ["input.cell"], ["locality", "max_iter"], list(DRAWS)):
        assert is_scattered(drawn(*names, seed=seed))
        assert is_scattered(drawn(*names, seed=seed, n_clusters=[1, 2, 3], fusion=["sum", "vote"]))
    for name, expected in {"ridge": True, "max_iter": True, "locality": False}.items():
        assert is_logarithmic(sorted({point[name] for point in drawn(name, seed=seed)})) == expected


@pytest.mark.parametrize(
    "grid",
    [
        {"ridge": np.logspace(-3, 1, 20).tolist(), "locality": np.linspace(0, 1, 7).tolist()},
        {"max_iter": [1, 2, 3, 5, 8, 12, 20, 35, 60, 100, 200], "threshold": [None, 0.083, 0.085]},
        {"block": [[8, 6], [12, 12], [16, 16]], "input.size": [32, 48, 64, 128]},
    ],
)
def test_a_grid_is_not_scattered(grid):
    assert not is_scattered(list(ParameterGrid(grid)))


@pytest.mark.parametrize(
    ("method", "swept", "scales"),
    [
        ("cnr", drawn("ridge", fusion=["sum", "vote"]), ["x log"]),
        ("cnr", drawn("ridge", "locality"), ["x linear", "y log"]),
        ("cnr", drawn("ridge", "locality", "input.cell"), ["x log", "x linear", "x integer"]),
        ("d-ml-ann", drawn("threshold", "max_iter"), ["x linear", "x log"]),
    ],
)
def test_scattered_points_get_a_scatter_plot_and_short_numbers(made, monkeypatch, method, swept, scales):
    asked = []
    monkeypatch.setattr(
        scatter_plots, "set_axis_scale", lambda _, side, axis: asked.append(f"{side} {axis.scale}")
    )
    (section,) = protocols(with_sweep(made("plain").study, swept, lambda point: point == swept[7], method))
    (figure,) = (block for block in section.blocks if isinstance(block, Figure) and block.sweeps)
    assert (figure.name, asked) == (f"mine-p-scatter-{method}", scales)
    assert len(figure.points) == len(swept)
    (best,) = (row for row in figure.points if row["best"])
    assert best.items() >= swept[7].items()
    (settings,) = (block for block in section.blocks if getattr(block, "name", "") == "mine-p-settings")
    assert not re.search(r"[1-9]\d{4}", to_markdown(settings))


@pytest.mark.parametrize(
    ("name", "values", "best", "place"),
    [
        ("ridge", [0.01, 0.1, 1], [1], "the highest"),
        ("ridge", [0.01, 0.1, 1], [0.01], "the lowest"),
        ("ridge", [0.01, 0.1, 1], [0.1], None),
        ("ridge", [0.01, 0.1, 1], [0.01, 0.1], None),
        ("ridge", [0.01, 1], [1], None),
        ("ridge", [0, 0.1, 1], [0], None),
        ("C", [1, 10, 100], [1], "the lowest"),
        ("n_clusters", [1, 2, 3], [1], None),
        ("n_clusters", [1, 2, 3], [3], "the highest"),
        ("n_components", [10, 20, 40, None], [40], None),
        ("input.blend_weight", [0.6, 0.8, 1], [1], None),
        ("fusion", ["best", "sum", "vote"], ["vote"], None),
    ],
)
def test_an_edge_of_a_grid_is_named_unless_nothing_better_can_lie_beyond(made, name, values, best, place):
    study = with_sweep(
        made("plain").study, [{name: value} for value in values], lambda point: point[name] in best
    )
    assert [edge.place for edge in find_edges(study, "cnr")] == ([place] if place else [])


@pytest.mark.parametrize(
    ("name", "rank", "place"),
    [
        ("ridge", 1, "near the lowest"),
        ("ridge", 20, None),
        ("locality", 0, None),
        ("locality", 38, "near the highest"),
    ],
)
def test_scattered_points_warn_near_an_edge_in_the_page_and_the_terminal(made, tmp_path, name, rank, place):
    swept = drawn(name)
    best = sorted(point[name] for point in swept)[rank]
    study = with_sweep(made("plain").study, swept, lambda point: point[name] == best)
    finding = write_report(study, tmp_path, [edges]).finding
    for text in (
        (tmp_path / "report.html").read_text("utf-8"),
        " ".join(terminal_summary(study, finding).split()),
    ):
        assert (f"={best:.4g} for cnr ({place})" in text) == ("wider search" in text) == bool(place)
