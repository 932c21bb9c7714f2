"""`fewface evaluate` adds a protocol with strangers where there are enough of them for a TPIR."""

from pathlib import Path

import pytest
from ruamel.yaml import YAML

from fewface.config.starter import starter_params_text
from fewface.datasets.listing.records import Listing, Record


def protocols(people, each, role=lambda who, n: None):
    records = [
        Record(f"{w}/{n}", str(w), f"{w}-{n}", (), role(w, n)) for w in range(people) for n in range(each)
    ]
    text = starter_params_text("x", {"source": "x"}, Listing("x", Path(), tuple(records), False))
    return YAML(typ="safe").load(text)["protocols"]


@pytest.mark.parametrize(
    ("people", "each", "has_enough"), [(2, 9, 0), (6, 99, 0), (20, 2, 0), (20, 9, 1), (60, 2, 1)]
)
def test_strangers_are_added_if_they_are_enough(people, each, has_enough):
    chosen = protocols(people, each)
    assert list(chosen) == (["known-people", "with-strangers"] if has_enough else ["known-people"])
    for protocol in chosen.values():
        assert protocol["gallery_size"] == chosen["known-people"]["gallery_size"]


def test_roles_get_strangers_unless_they_already_include_some():
    assert (
        protocols(40, 5, lambda who, n: "probe" if n else "gallery")["with-strangers"]["gallery"] == "roles"
    )
    assert list(protocols(40, 5, lambda who, n: "probe" if n or who > 20 else "gallery")) == ["as-listed"]
