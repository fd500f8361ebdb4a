import pytest

from panocli.errors import InputError
from panocli.template.search import WHOLE_CIRCLE, Search, parse_angles, parse_scales


def test_parse_scales_accepts_a_range_or_a_number():
    assert parse_scales("0.5:2") == (0.5, 2)
    assert parse_scales("1.5") == (1.5, 1.5)


def test_parse_angles_accepts_a_list_or_a_range():
    assert parse_angles("0, 90,180") == (0, 90, 180)
    assert parse_angles("-20:20:10") == (-20, -10, 0, 10, 20)


@pytest.mark.parametrize(
    ("text", "expected_arcs"),
    [
        ("0:360", [WHOLE_CIRCLE]),
        ("0:350:10", [WHOLE_CIRCLE]),
        ("-180:1e9", [WHOLE_CIRCLE]),
        ("-25:40", [(-25, 40)]),
        ("170:200", [(170, 200)]),
        ("5:5", [(5, 5)]),
        ("0:90:45", [(0, 0), (45, 45), (90, 90)]),
        ("-5,5,-90", [(-90, -90), (-5, 5)]),
    ],
)
def test_search_merges_close_angles_into_arcs(text, expected_arcs):
    assert sorted(Search(angles=parse_angles(text)).arcs) == expected_arcs


@pytest.mark.parametrize(
    "text", ["", "a", "90:0", "0:inf", "0:90:0", "90:0:10", "0:inf:1", "1:2:3:4"]
)
def test_parse_angles_rejects_malformed_text(text):
    with pytest.raises(InputError, match="must look like"):
        parse_angles(text)


def test_search_poses_are_distinct_and_cover_the_scales():
    poses = Search(scales=(0.7, 1.5), angles=(0, 90, 360), mirror=True).poses()
    assert {(pose.angle, pose.mirrored) for pose in poses} == {(0, 0), (0, 1), (90, 0), (90, 1)}
    assert {0.7, 1, 1.5} <= {pose.scale for pose in poses}
    assert len(set(poses)) == len(poses)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "sift"},
        {"scales": (2, 1)},
        {"scales": (0, 1)},
        {"scales": 2},
        {"angles": ()},
        {"angles": (float("nan"),)},
        {"top": 0},
        {"threshold": float("nan")},
        {"top": 1, "threshold": 0.5},
        {"scales": (0.01, 100), "mirror": True, "angles": tuple(range(360)), "method": "paper"},
    ],
)
def test_search_names_the_invalid_option(options):
    with pytest.raises(InputError, match=next(iter(options))):
        Search(**options)
