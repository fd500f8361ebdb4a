"""Test that errors about an invalid fusion file name the file, the key and the value."""

import json
from functools import reduce
from math import inf, nan
from operator import getitem

import pytest

from panocli import InputError
from panocli.outliers.formats.fusion_file import read_fusion

VALID_FUSION = {
    "format": 2,
    "doubtful": {"colour": 0.1},
    "cues": {"colour": {"version": 1, "mean": [0.6], "deviation": [0.1]}},
    "links": {"hidden_weights": [[0], [1]], "hidden_biases": [5], "weights": [-2], "bias": 10},
    "matrices": {"gps": {"knots": [[0, 1]], "log_odds": [[3, -3]]}},
}


def iterate_nodes(tree, keys=()):
    """Yield (keys, value) for every node below the root of a JSON tree."""
    if isinstance(tree, dict | list):
        for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield (*keys, key), value
            yield from iterate_nodes(value, (*keys, key))


def write_modified_fusion(directory, keys, value):
    tree = json.loads(json.dumps(VALID_FUSION))
    reduce(getitem, keys[:-1], tree)[keys[-1]] = value
    (directory / "my.json").write_text(json.dumps(tree))
    return directory / "my.json"


def test_read_fusion_accepts_the_unmodified_file(tmp_path):
    assert list(
        read_fusion(write_modified_fusion(tmp_path, ["format"], 2)).matrix_calibrations
    ) == ["gps"]


@pytest.mark.parametrize("invalid_value", [nan, inf, -inf, None])
def test_read_fusion_rejects_any_non_finite_value(tmp_path, invalid_value):
    for keys, _ in iterate_nodes(VALID_FUSION):
        key = ".".join(map(str, keys))
        with pytest.raises(InputError, match=rf"my\.json: .*calibrate.*{key} = {invalid_value}"):
            read_fusion(write_modified_fusion(tmp_path, keys, invalid_value))


def test_read_fusion_rejects_any_resized_list(tmp_path):
    for keys, value in iterate_nodes(VALID_FUSION):
        for resized in ([], value * 2) if isinstance(value, list) else ():
            with pytest.raises(InputError, match=r"my\.json: .*(length|at least 1 item)"):
                read_fusion(write_modified_fusion(tmp_path, keys, resized))


@pytest.mark.parametrize(
    ("keys", "value", "message"),
    [
        (("matrices", "gps", "knots"), [[1, 0]], "strictly increasing"),
        (("matrices", "gps", "knots"), [[1, 1]], "strictly increasing"),
        (("matrices", "gps"), {"knots": [[]], "log_odds": [[]]}, "at least 1 item"),
        (("cues", "colour", "deviation"), [0], "deviation.0 = 0"),
        (("links", "weights"), [1e308], "weights.0 = 1e.308"),
        (("cues",), {}, "cues: .*at least 1 item"),
        (("cues",), {"scene": VALID_FUSION["cues"]["colour"]}, "mean has length 1, expected 10"),
    ],
)
def test_read_fusion_rejects_invalid_values(tmp_path, keys, value, message):
    with pytest.raises(InputError, match=message):
        read_fusion(write_modified_fusion(tmp_path, keys, value))


@pytest.mark.parametrize(
    "text", ["", "[]", "[" * 1_000_000, '{"format": ' + "1" * 5000 + "}"], ids=len
)
def test_read_fusion_rejects_malformed_json(tmp_path, text):
    (tmp_path / "my.json").write_text(text)
    with pytest.raises(InputError, match=r"my\.json: is not a valid fusion"):
        read_fusion(tmp_path / "my.json")
