import json

import pytest
from capped import capped
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fewface.config.yaml_file import read_yaml
from fewface.errors import InputError


@pytest.fixture
def read(tmp_path):
    def tree(text):
        (tmp_path / "params.yaml").write_bytes(text.encode())
        return read_yaml(tmp_path / "params.yaml")

    return tree


def test_aliases_and_merges_work_and_lines_are_kept(read):
    tree = read("a: &base {x: 1, y: [2]}\nb:\n  <<: *base\n  x: !!str 3\nc: *base\n")
    assert json.loads(json.dumps(tree)) == {
        "a": {"x": 1, "y": [2]},
        "b": {"x": "3", "y": [2]},
        "c": {"x": 1, "y": [2]},
    }
    assert tree.lc.key("c")[0] == 4
    assert read("# nothing yet\n") == {}


def test_dates_and_long_digests_are_text(read):
    tree = read(f"2024-01-02: 2024-13-45\nsum: {'0f' * 64}\nquoted: '{'1' * 200}'")
    assert tree == {"2024-01-02": "2024-13-45", "sum": "0f" * 64, "quoted": "1" * 200}


def test_the_deepest_file_that_is_allowed_is_read(read):
    assert json.dumps(read("[" * 50 + "]" * 50)) == "[" * 50 + "]" * 50


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[" * 51 + "]" * 51, "50 levels"),
        ("a: &a [*a]", "50 levels"),
        ("a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(60)), ":50: .*50 levels"),
        ("a: " + "9" * 5000, "100 digits"),
        ("a: 0x" + "f" * 5000, "100 digits"),
        ("a: !!int '" + "9" * 5000 + "'", "100 digits"),
        ("a: 1\nb: !!int many", ":2: .*not a valid int"),
        ("a: !!bool perhaps", "not a valid bool"),
        ("a: !!python/object/apply:print [1]", "!!python/object/apply:print is not supported"),
        ("a: !mine 1", "!mine is not supported"),
        ("pattern: {{person}}", "quotes"),
        ("a: &a [1]\n*a : 2", ":2: a key must be a name"),
        ("pattern: {person}.*", "quotes"),
        ("pattern: */{person}/*", "quotes"),
        ("a: {<<: 3}", "not valid YAML"),
        ("a: 1\na: 2", "duplicate key"),
        ("a:\n\tb: 1", "spaces, not tabs"),
        ('a: "\\U99999999"', "not valid YAML"),
    ],
    ids=range(18),
)
def test_a_refusal_names_its_cause(text, cause, read):
    with pytest.raises(InputError, match=cause):
        read(text)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(
    st.lists(st.sampled_from([*"[]{},\n", "a", ": ", "- ", "? ", "&x ", "*x ", "<<: ", "!!map ", "=", "~"]))
)
def test_whatever_is_read_is_plain_data(read, pieces):
    try:
        tree = read("".join(pieces))
    except InputError:
        return
    json.dumps(tree)


def test_small_files_that_stand_for_huge_trees_are_refused_in_little_memory(tmp_path):
    def doubling(step):
        return "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {step.format(n)}\n" for n in range(40))

    files = [
        ("50 levels", "datasets: " + "[" * 400_000),
        ("200,000 values", doubling("[*a{0}, *a{0}]")),
        ("200,000 values", doubling("{{<<: [*a{0}, *a{0}]}}")),
        ("2,000,000 characters", f"a: &x {'y' * 50_000}\nb: [{'*x, ' * 100_000}]"),
        ("2,000,000 characters", f"a: &x {{? {'y' * 50_000} : 1}}\nb: [{'*x, ' * 50_000}]"),
    ]
    paths = [tmp_path / f"{number}.yaml" for number in range(len(files))]
    for path, (_, text) in zip(paths, files, strict=True):
        path.write_text(text)
    outcomes = capped("from fewface.config.yaml_file import read_yaml", "len(read_yaml(path))", paths, 50)
    for line, (limit, _) in zip(outcomes, files, strict=True):
        assert f"at most {limit}" in line
