import pytest

from fewface.config.checks import build_checked_model
from fewface.config.grid_points import expand_grid
from fewface.config.params import ParamsFile
from fewface.config.starter import STARTER, STARTER_FOR_VECTORS
from fewface.errors import InputError

from support import ROOT, plan_of

GOOD = """\
datasets:
  mine: {source: photos, crop: none}
protocols:
  one:
    gallery_size: [1]
inputs:
  patches:
    normalize: unit
methods:
  cnr:
    estimator: fewface.CNRClassifier
    input: patches
    params:
      fusion: sum
    grid:
      ridge: [0.001]
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("methods:", "metods:", r":9: metods: unknown key. Did you mean 'methods'"),
        ("gallery_size", "galery_size", r":5: protocols.one.galery_size: .* 'gallery_size'"),
        ("normalize", "normalise", r":8: inputs.patches.normalise: .* 'normalize'"),
        ("unit", "UNIT", r":8: .* Did you mean 'unit'"),
        ("input: patches", "input:\xa0patches", "no-break spaces"),
        ("unit", "zscor", r":8: .* Did you mean 'zscore'"),
        ("ridge", "rigde", r":16: methods.cnr.grid.rigde: .* Did you mean 'ridge'"),
        ("[0.001]", "[0.1, -1]", r":16: methods.cnr.grid.ridge: -1 is not valid.* or equal to 0"),
        ("[0.001]", "[.nan]", r":16: methods.cnr.grid.ridge: nan is not valid"),
        ("[0.001]", "[]", r":16: methods.cnr.grid.ridge: this is empty"),
        ("[0.001]", "0,001", r":16: methods.cnr.grid.ridge: '0,001' is not valid"),
        ("fusion: sum", "fusion: votes", r":14: methods.cnr.params.fusion: .* Did you mean 'vote'"),
        ("fusion: sum", "ridge: 1", r":14: .* in the grid too"),
        ("mine: {source: photos, crop: none}", "orl-sampel:", r":2: datasets.orl-sampel: .* 'orl-sample'"),
        ("source: photos", "source: .", r":2: datasets.mine.source: .* inside the photos"),
        ("input: patches", "input: patch", r":12: methods.cnr.input: .* 'patches'"),
        ("CNRClassifier", "CNRClasifier", r":11: methods.cnr.estimator: .* 'CNRClassifier'"),
        ("fewface.CNRClassifier", "absent.py:Mine", r":11: .* no such file"),
        ("fewface.CNRClassifier", "absent.Mine", r":11: .* cannot import 'absent'"),
        ("[1]", "[4]", r":4: protocols.one: on mine, no probe is left"),
        ("[1]", "[0]", r":5: protocols.one.gallery_size: 0 is not valid"),
        ("gallery_size: [1]", "repeats: 3", r":4: .* all repeats are equal"),
        ("gallery_size: [1]", "strangers: 0.5\n    false_positive_rates: 0.01", r":6: .* needs 99 probes"),
        ("gallery_size: [1]", "methods: cnn", r":5: .* Did you mean 'cnr'"),
        ("    input", "\tinput", r":12: not valid YAML.* not tabs"),
        (
            "    input: patches",
            "    input: patches\n    input: hog",
            r":13: not valid YAML: found duplicate key",
        ),
        (
            "[0.001]",
            f"{list(range(200))}\n      locality: {list(range(200))}",
            r"40,000 results.* limit is 20,000",
        ),
        (
            GOOD[GOOD.index("CNRClassifier") :],
            "LBPClassifier\n    input: patches",
            r":12: methods.cnr.input: LBPClassifier takes images, and would get patches",
        ),
        ("input: patches", "input: vectors", r":12: methods.cnr.input: .* no vectors of its own"),
        ("ridge: [0.001]", "input: [patches, hogg]", r":16: methods.cnr.grid.input: .* 'hog'"),
        ("ridge: [0.001]", "input.grd: [1, 2]", r":16: methods.cnr.grid.input.grd: .* Did you mean 'grid'"),
        (
            "ridge: [0.001]",
            "input.grid: [1, 64]",
            r":16: methods.cnr.grid.input.grid: .* finer than the size",
        ),
        ("  patches:", "  patches:\n    kind: patch", r":8: inputs.patches.kind: .* Did you mean 'patches'"),
        ("  patches:", "  mine:", r":7: inputs.mine: the key 'kind' is missing"),
        ("gallery_size: [1]", "gallery: randm", r":5: protocols.one.gallery: .* Did you mean 'random'"),
        ("crop: none", "detector: har", r":2: datasets.mine.detector: .* Did you mean 'haar'"),
        ("methods:", "report: {paper: cnn}\nmethods:", r":9: report.paper: .* Did you mean 'cnr'"),
        ("methods:", "report: {names: {cnn: CNR}}\nmethods:", r":9: report.names: .* Did you mean 'cnr'"),
        ("[0.001]", "&loop [*loop]", r"params.yaml"),
    ],
)
def test_bad_input_names_its_place(project, old, new, message):
    (project / "params.yaml").write_text(GOOD.replace(old, new))
    with pytest.raises(InputError, match=message):
        plan_of(project)


def test_values_of_other_libraries_are_checked_too(project):
    text = GOOD.replace("fewface.CNRClassifier", "sklearn.svm.SVC").replace("fusion: sum", "kernel: linear")
    (project / "params.yaml").write_text(text.replace("ridge: [0.001]", "C: [1, -1]"))
    with pytest.raises(InputError, match=r":16: methods.cnr.grid.C: .*range"):
        plan_of(project)


@pytest.mark.parametrize(
    "saved",
    [
        GOOD.replace("[0.001]", "1e-3").replace("[1]", "1").encode(),
        GOOD.replace("[0.001]", "[0.001, 1E-3]").encode(),
        GOOD.replace("\n", "\r\n").encode("utf-8-sig"),
        GOOD.encode("utf-16"),
        GOOD.replace("source: photos", "source: '.\\photos\\'").encode(),
        ("# Mine\n---\n" + GOOD.replace("\n", "  \n\n")).encode(),
    ],
)
def test_a_file_plans_the_same_results_however_it_was_saved(project, saved):
    (project / "params.yaml").write_text(GOOD)
    (project / "saved.yaml").write_bytes(saved)
    assert plan_of(project, "saved.yaml").results == plan_of(project).results


def test_a_variant_inherits_the_keys_that_it_does_not_set(project):
    (project / "params.yaml").write_text(GOOD + "  other: {variant_of: cnr, params: {ridge: 5}}\n")
    (other,) = expand_grid(ParamsFile(project / "params.yaml"), "other")
    assert (other.input_name, other.recipe.params) == ("patches", {"fusion": "sum", "ridge": 5})


@pytest.mark.parametrize(
    "path",
    [ROOT / "params.yaml", STARTER, STARTER_FOR_VECTORS, *sorted(ROOT.glob("experiments/*.yaml"))],
    ids=lambda p: p.name,
)
def test_shipped_files_describe_methods_that_can_be_built(path):
    file = ParamsFile(path)
    needs = [
        build_checked_model(point, file).needs
        for name in file.params.methods
        for point in expand_grid(file, name)
    ]
    assert needs
    assert {name for need in needs for name in need} <= {"distances", "clusters"}
