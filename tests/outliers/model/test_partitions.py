"""Test series for which no majority panorama is assumed."""

import shutil
from itertools import combinations
from math import factorial, prod

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from panocli import InputError, cluster, load_config, measure, run_all
from panocli.cues.pairs import to_square_matrix
from panocli.grouping.graphs import label_components
from panocli.outliers.model.partitions import compute_partition_posterior
from tests.grouping.scenes import cut_grid_views, save_jpeg
from tests.helpers import (
    SAMPLE_OUTLIERS,
    copy_sample_series,
    load_sample_series,
    read_rows,
    run_panocli,
)

LABEL_LETTERS = {False: "m", True: "x", None: "?"}  # member, outlier, not judged


def enumerate_partitions(items):
    for size in range(len(items)):
        for companions in combinations(items[1:], size):
            remaining = [item for item in items[1:] if item not in companions]
            for partition in enumerate_partitions(remaining) if remaining else [[]]:
                yield [(items[0], *companions), *partition]


def compute_cluster_weight(members, link_odds):
    """Return the mean odds of the spanning trees of `members`, times the prior for their count."""
    size = len(members)
    tree_odds = [
        prod(link_odds[members[i], members[j]] for i, j in edges)
        for edges in combinations(combinations(range(size), 2), size - 1)
        if not label_components(size, np.array(edges, int).reshape(-1, 2)).any()
    ]
    return np.mean(tree_odds) * factorial(size - 1)


@pytest.mark.parametrize("bridge_logit", [-9, -3, 0, 3, 9])
def test_majority_probability_equals_sum_over_all_partitions(bridge_logit):
    link_logits = np.full((5, 5), -12.0)
    link_logits[0, 1] = 11
    link_logits[2, 3] = 10
    link_logits[1, 2] = bridge_logit
    link_logits = np.maximum(link_logits, link_logits.T)
    total_weight = majority_weight = 0
    for partition in enumerate_partitions(list(range(5))):
        weight = prod(compute_cluster_weight(members, np.exp(link_logits)) for members in partition)
        total_weight += weight
        if max(map(len, partition)) >= 3:
            majority_weight += weight
    posterior = compute_partition_posterior(link_logits, 3)
    assert posterior.majority_probability == pytest.approx(majority_weight / total_weight, abs=0.01)


@given(st.integers(0, 10_000), st.integers(2, 14))
def test_partition_posterior_is_permutation_invariant(seed, image_count):
    rng = np.random.default_rng(seed)
    pair_logits = rng.normal(-3, 7, image_count * (image_count - 1) // 2).clip(-12, 12)
    link_logits = to_square_matrix(pair_logits, image_count)
    permutation = rng.permutation(image_count)
    original, permuted = (
        compute_partition_posterior(logits, image_count // 2 + 1)
        for logits in (link_logits, link_logits[permutation][:, permutation])
    )
    assert original.majority_probability == pytest.approx(permuted.majority_probability)
    assert original.composition == permuted.composition
    assert original.fallback_members.sum() == permuted.fallback_members.sum()


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    """A subdirectory for each composition of a series."""
    root = tmp_path_factory.mktemp("compositions")
    cup = cut_grid_views("coffee")
    cells = cut_grid_views("immunohistochemistry")
    face = cut_grid_views("astronaut", 2, 2)
    rocket = cut_grid_views("rocket")
    images_by_series = {
        "halves": [*cup, *cells],
        "unrelated": [cup[0], cells[0], face[0], load_sample_series(7)[0], rocket[2]],
        "minority": [*cup[:2], cells[0], face[0], rocket[2]],
        "pair": cup[:2],
        "unrelated pair": [cup[0], cells[0]],
        "two panoramas": [*face, *cup],
        "majority": [*face, *cup[:2]],
    }
    for name, images in images_by_series.items():
        for index, image in enumerate(images):
            save_jpeg(image, root / name / f"{name} {index}.jpg")
    return root


def summarize_by_series(rows):
    """Map each series name to its `LABEL_LETTERS` and the status of its last row."""
    summaries = {}
    for row in rows:
        letters, _ = summaries.get(row.series, ("", None))
        summaries[row.series] = letters + LABEL_LETTERS[row.extra], row.status
    return summaries


def test_run_all_reports_composition_of_each_series(data_directory):
    result = run_all(data_directory)
    summaries = summarize_by_series(result.verdicts)
    assert summaries.pop("halves") in [("mmmxxx", "mixed"), ("xxxmmm", "mixed")]
    assert summaries == {
        "unrelated": ("xxxxx", "no panorama"),
        "minority": ("mmxxx", "mixed"),
        "pair": ("mm", "ok"),
        "unrelated pair": ("xx", "no panorama"),
        "two panoramas": ("mmmmxxx", "mixed"),
        "majority": ("mmmmxx", "ok"),
    }
    assert len(result.problems) == 5
    assert all("panocli group" in problem for problem in result.problems)


def test_majority_setting_applies_to_same_cache_and_matrices(data_directory, tmp_path):
    majority_config = load_config(None, ["least_panorama=majority"])
    matrix_paths = [tmp_path / f"{cue_name}.npy" for cue_name in majority_config.all_cues]
    for path in matrix_paths:
        measure(path.stem, data_directory, path)
    for config in (None, majority_config, None):
        expected = run_all(data_directory, tmp_path / "a.csv", config=config)
        result = cluster(matrix_paths, config=config)
        assert result.verdicts == expected.verdicts
        assert result.problems == expected.problems

    result = run_all(data_directory, tmp_path / "a.csv", config=majority_config)
    summaries = summarize_by_series(result.verdicts)
    letters, status = summaries["unrelated"]
    assert letters.count("m") >= 3
    assert status == "ok"
    assert summaries["pair"] == ("??", "not judged: a series has 3 to 100 pictures, not 2")


def test_run_all_assumes_majority_in_contest_layout(data_directory, tmp_path):
    for number, path in enumerate(sorted((data_directory / "unrelated").iterdir()), 1):
        shutil.copy(path, tmp_path / f"1_{number}.jpg")
    result = run_all(tmp_path)
    assert not result.problems
    assert sum(not row.extra for row in result.verdicts) >= 3


def test_composition_statuses_exit_3_and_survive_merge(data_directory, tmp_path):
    run_panocli("run-all", data_directory, "--out", tmp_path / "a.csv", exit_code=3)
    merged_csv = run_panocli("merge", tmp_path / "a.csv", "--out", "-", exit_code=3).stdout
    assert read_rows(merged_csv) == read_rows(tmp_path / "a.csv")


def test_run_all_writes_absolute_paths_in_paths_format(tmp_path):
    data = copy_sample_series(tmp_path / "line\nbreak", 2)
    expected = sorted(f"{path}" for path in data.iterdir() if path.name in SAMPLE_OUTLIERS)
    arguments = "run-all", data.name, "--out", "-", "--format", "paths"
    assert run_panocli(*arguments, "-0", cwd=tmp_path).stdout.split("\0") == [*expected, ""]
    assert "add -0" in run_panocli(*arguments, cwd=tmp_path, exit_code=2).stderr
    data = data.rename(tmp_path / "plain")
    run_all(data, tmp_path / "a.txt", format="paths")
    assert (tmp_path / "a.txt").read_text().splitlines() == [
        path.replace("line\nbreak", "plain") for path in expected
    ]
    with pytest.raises(InputError, match="only with --format paths"):
        run_all(data, null=True)
