"""Quoting of command-line overrides for the Hydra parser."""

import pytest
from dpmm.experiments.overrides import quote_override, quote_text
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given, settings
from hypothesis import strategies as st
from omegaconf import OmegaConf


def resolve_value(override, is_sweep=False):
    parsed = OverridesParser.create().parse_override(quote_override(override, is_sweep=is_sweep))
    if parsed.is_sweep_override():
        return [resolve_value(f"key={value}") for value in parsed.sweep_string_iterator()]
    return OmegaConf.to_container(OmegaConf.create({"seed": 7, "key": parsed.value()}), resolve=True)["key"]


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("dataset.label=größe", "größe"),
        ("dataset.label=Length, cm", "Length, cm"),
        ("dataset.label=patient's age", "patient's age"),
        ("dataset.label=[kg]", "[kg]"),
        ("dataset.label=true", "true"),
        ("dataset.label=a${b", "a${b"),
        ("dataset.label=null", None),
        ("dataset.label=3", 3),
        ("dataset.sheet=1.10", "1.10"),
        ("dataset.sheet=1e3", "1e3"),
        ("dataset.delimiter=;", ";"),
        ("+dataset.id=n°", "n°"),
        ("dataset.columns=[größe, mass (g),2,1_0]", ["größe", "mass (g)", 2, "1_0"]),
        ("dataset.columns=[mass [g],'a, b',it's]", ["mass [g]", "a, b", "it's"]),
        ("dataset.columns=[a] per b", "[a] per b"),
        ("dataset.exclude=[]", []),
        ("dataset.missing=[-999,<0.5,–]", [-999, "<0.5", "–"]),
        ("hydra.run.dir=2027_01", "2027_01"),
        ("hydra.run.dir=a=1,b=2", "a=1,b=2"),
        ("hydra.run.dir=null", "null"),
        # Hydra's quoting, escaping and interpolation still apply.
        ("dataset.path='data (1).csv'", "data (1).csv"),
        (r"dataset.path=data\ \(1\).csv", "data (1).csv"),
        ("hydra.run.dir=résultats/${seed}", "résultats/7"),
        (r"dataset.label='\${seed}'", "${seed}"),
    ],
)
def test_value_is_parsed_literally(override, expected):
    assert resolve_value(override) == expected


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("dataset.path=données.csv,data (1, old).csv", ["données.csv", "data (1, old).csv"]),
        ("dataset.sheet=1.1,1.10", [1.1, "1.10"]),
        ("dataset.columns=[é,y],[y],'a,b'", [["é", "y"], ["y"], "a,b"]),
        ("dataset.columns=range(1,3)", [1, 2]),
        ("hydra.sweep.dir=a,b", "a,b"),
    ],
)
def test_sweep_splits_at_top_level_commas(override, expected):
    assert resolve_value(override, is_sweep=True) == expected


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("a1é ,'\"\\${}[]():=~", min_size=1, max_size=10))
def test_quoted_text_round_trips(text):
    assert resolve_value(f"key={quote_text(text)}") == text
