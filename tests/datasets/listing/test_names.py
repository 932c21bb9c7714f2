from unicodedata import normalize

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewface.datasets.listing.names import loose_name_key


@pytest.mark.parametrize(
    "invisible", "\u00a0\u00ad\u034f\u200b\u200d\u202e\u2800\u3164\ufe0f\ufeff\U000e0101\t"
)
def test_invisible_characters_make_no_difference(invisible):
    assert loose_name_key(f"Zoe{invisible}\u0308 Ng{invisible}") == loose_name_key("Zoë Ng")


@pytest.mark.parametrize(("one", "other"), [("Weiß", "WEISS"), ("IŞIK", "ışık"), ("İz", "iz"), ("Ｂo", "bo")])
def test_case_and_form_make_no_difference(one, other):
    assert loose_name_key(one) == loose_name_key(other)


def test_visible_differences_give_different_keys():
    names = ["Zoe", "Zoë", "Zo-e", "007", "7", "李", "\ue000", "\ue001"]
    assert len(set(map(loose_name_key, names))) == len(names)


@settings(max_examples=200)
@given(st.text(st.characters(max_codepoint=0x4FF)))
def test_every_spelling_has_one_key(name):
    spellings = [name, name.upper(), name.lower(), normalize("NFD", name), loose_name_key(name)]
    assert len(set(map(loose_name_key, spellings))) == 1
