import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewface.config.grid_points import expand_grid
from fewface.config.params import ParamsFile
from fewface.config.ranges import ParameterRange, sample_ranges
from fewface.errors import InputError

from support import plan_of, results, run_here, write_params

CNR = {"estimator": "fewface.CNRClassifier", "input": "patches"}
RANGES = {"ridge": {"loguniform": [0.0001, 10]}, "locality": {"uniform": [0, 2]}}


@given(
    st.sampled_from(list(ParameterRange.model_fields)),
    st.integers(1, 10**6),
    st.integers(1, 10**6),
    st.lists(st.floats(0, 1), min_size=2, max_size=2),
)
def test_a_quantile_lies_within_the_bounds_and_grows_with_its_share(kind, low, width, shares):
    distribution = ParameterRange(**{kind: [low, low + width]})
    first, second = map(distribution.quantile, sorted(shares))
    assert low <= first <= low + width
    assert first <= second * 1.001  # Two near values may be rounded to different numbers of digits.
    assert isinstance(first, int) == kind.endswith("integer")


def test_samples_cover_each_range_evenly_whatever_its_place_in_the_file():
    ranges = {"a": ParameterRange(loguniform=[1e-4, 1]), "b": ParameterRange(integer=[1, 3])}
    points = sample_ranges(ranges, 72, seed=0)
    assert [sum(point["a"] < bound for point in points) for bound in (1e-3, 1e-2, 1e-1)] == [18, 36, 54]
    assert [sum(point["b"] == value for point in points) for value in (1, 2, 3)] == [24, 24, 24]
    assert (
        sample_ranges(dict(reversed(ranges.items())), 72, seed=0)
        == points
        != sample_ranges(ranges, 72, seed=1)
    )


def test_more_samples_keep_the_earlier_results_and_the_selection_pins_one(project):
    method = CNR | {"ranges": RANGES | {"input.blends": {"integer": [0, 1]}}}
    write_params(project, methods={"cnr": method | {"samples": 4}})
    run_here(project)
    before = plan_of(project).results
    assert len(results(project)) == len(before) == 4
    selected = ParamsFile(project / "reports/selected.yaml")
    (point,) = expand_grid(selected, "cnr")
    assert any(f'"ridge": {point.recipe.params["ridge"]}' in row["params"] for row in results(project))
    write_params(project, methods={"cnr": method | {"samples": 7}})
    after = plan_of(project).results
    assert (len(after), before < after) == (7, True)


def test_ranges_are_crossed_with_a_grid_and_inherited_by_a_variant(project):
    methods = {
        "cnr": CNR | {"ranges": RANGES, "samples": 3, "grid": {"fusion": ["sum", "vote"]}},
        "crc": {"variant_of": "cnr", "params": {"locality": 0}},
        "plain": {"variant_of": "cnr", "grid": {"ridge": [1], "locality": [0, 1]}},
    }
    file = ParamsFile(write_params(project, methods=methods))
    assert [len(expand_grid(file, name)) for name in methods] == [6, 6, 2]
    assert {point.recipe.params["locality"] for point in expand_grid(file, "crc")} == {0}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ranges": {"ridge": [0, 1]}}, r"ranges.ridge: give one of uniform, .* as in"),
        ({"ranges": {"ridge": {"uniform": [0, 1, 2]}}}, "with two bounds"),
        ({"ranges": {"ridge": {"log": [1, 2]}}}, "Did you mean 'log"),
        ({"ranges": {"ridge": {"uniform": [1, 0]}}}, "below the second"),
        ({"ranges": {"ridge": {"loguniform": [0, 1]}}}, "start above 0"),
        ({"ranges": {"ridge": {"uniform": [-2, -1]}}}, r"ranges.ridge: -1\.\d+ is not valid"),
        ({"ranges": {"input.blends": {"uniform": [1, 3]}}}, r"ranges.input.blends: "),
        ({"ranges": {"sigma": {"uniform": [0, 1]}}}, "ranges.sigma: .* Did you mean 'locality'"),
        ({"samples": None}, "'samples' is missing"),
        ({"ranges": {}}, "samples: .*'ranges'"),
        ({"samples": 10**9}, "the limit is"),
        ({"grid": {"ridge": [1]}}, "ranges.ridge: this is in the grid too"),
        ({"params": {"ridge": 1}}, "params.ridge: this is in the ranges too"),
    ],
)
def test_a_mistake_is_named(project, change, message):
    write_params(project, methods={"cnr": CNR | {"ranges": RANGES, "samples": 3} | change})
    with pytest.raises(InputError, match=message):
        plan_of(project)


@pytest.mark.parametrize(
    ("estimator", "symbols", "parameter"),
    [
        ("CNRClassifier", ["lambda", "λ", "Lambda", "lambda_", "lam"], "ridge"),
        ("CNRClassifier", ["sigma", "σ"], "locality"),
        ("DMLANNClassifier", ["rho0", "rho_0", "ρ₀", "ρ0", "rho"], "threshold"),
        ("DMLANNClassifier", ["K", "k"], "n_clusters"),
    ],
)
def test_a_papers_symbol_leads_to_its_parameter(project, estimator, symbols, parameter):
    for symbol in symbols:
        write_params(project, methods={"m": {"estimator": f"fewface.{estimator}", "params": {symbol: 1}}})
        with pytest.raises(InputError, match=f"Did you mean '{parameter}'"):
            plan_of(project)
