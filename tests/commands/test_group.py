import json
import shutil
import sqlite3
from contextlib import closing
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
import tifffile
from PIL import Image

from panocli import InputError, evaluate, group
from tests.grouping.scenes import (
    change_exposure,
    cut_grid_views,
    load_photograph,
    save_jpeg,
    write_card,
)
from tests.helpers import SAMPLE_DIRECTORY, read_rows, run_panocli


class CardNames(NamedTuple):
    """The file names of the shared card: three panoramas in their true order, and two outliers."""

    grid: list[str]
    row: list[str]
    column: list[str]
    outliers: list[str]

    @property
    def panoramas(self):
        return [self.grid, self.row, self.column]


def list_panoramas(result):
    """Return each panorama's images in the order of their positions."""
    panoramas = {}
    for row in sorted(result.rows, key=lambda row: row.position or 0):
        if row.panorama:
            panoramas.setdefault(row.panorama, []).append(row.image)
    return sorted(panoramas.values())


def sort_members(panoramas):
    return sorted(map(sorted, panoramas))


def list_exported_files(directory):
    return sort_members([path.name for path in child.iterdir()] for child in directory.iterdir())


def apply_corrections(card, panoramas_by_image):
    """Rerun `group` with a corrections file in the format that a spreadsheet saves."""
    lines = ["Image;Panorama;Status"] + [
        f"{row.image};{panoramas_by_image.get(row.image, row.panorama or '')};"
        + ("Reviewed" if row.image in panoramas_by_image else "ok")
        for row in group(card, "groups.csv").rows
    ]
    (card.parent / "corrections.csv").write_text("\r\n".join(lines), "utf-8-sig")
    return group(card, "groups.csv", corrections="corrections.csv")


def undo_corrections(card):
    path = card.parent / "corrections.csv"
    path.write_bytes(path.read_bytes().replace(b"Reviewed", b"ok"))
    return group(card, "groups.csv", corrections=path)


@pytest.fixture(scope="module")
def shared_card(tmp_path_factory):
    directory = tmp_path_factory.mktemp("card")
    panoramas = [
        cut_grid_views("astronaut", 3, 3),
        cut_grid_views("coffee"),
        cut_grid_views("immunohistochemistry", 3, 1),
    ]
    outliers = [cut_grid_views("chelsea")[1], np.array(Image.open(SAMPLE_DIRECTORY / "3_1.jpg"))]
    return directory, CardNames(*write_card(directory, [*panoramas, outliers]))


@pytest.fixture
def card(shared_card, tmp_path, monkeypatch):
    """Copy the shared card to `card` in the working directory."""
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(shared_card[0], tmp_path / "card")


@pytest.fixture
def names(shared_card):
    return shared_card[1]


@pytest.fixture(scope="module")
def card_output(shared_card, tmp_path_factory):
    """Run `group` on the shared card, and return its result and the path of its CSV."""
    output_path = tmp_path_factory.mktemp("output") / "groups.csv"
    return group(shared_card[0], output_path), output_path


def test_group_orders_panoramas_and_leaves_outliers_unassigned(card_output, names):
    result, output_path = card_output
    assert list_panoramas(result) == sorted(names.panoramas)
    assert not result.problems
    csv_rows = read_rows(output_path)
    assert list(csv_rows[0]) == ["image", "panorama", "position", "confidence", "status"]
    unassigned_rows = [row for row in csv_rows if not row["panorama"]]
    assert {row["image"] for row in unassigned_rows} == set(names.outliers)
    assert {row["position"] for row in unassigned_rows} == {""}
    assert {row["status"] for row in unassigned_rows} == {"ok"}
    assert min(row.confidence for row in result.rows if row.image in names.grid) > 0.95


@pytest.mark.xfail(strict=True, reason="the least confident image gets 0.76")
def test_group_is_confident_of_every_image_of_an_easy_card(card_output):
    result, _ = card_output
    assert min(row.confidence for row in result.rows) > 0.8


def test_group_finds_adjacent_views_despite_brackets_and_duplicates(tmp_path):
    views = [
        change_exposure(rgb, stops)
        for rgb in cut_grid_views("coffee")
        for stops in np.linspace(-3, 2, 9)
    ]
    expected_panoramas = write_card(tmp_path, [views + views[:2], cut_grid_views("astronaut")])
    assert sort_members(list_panoramas(group(tmp_path))) == sort_members(expected_panoramas)


def test_group_includes_the_darkest_exposures_of_a_wide_bracket(tmp_path):
    rgb = cut_grid_views("coffee")[1]
    views = [change_exposure(rgb, stops) for stops in np.linspace(-9, 1, 14)]
    expected_panoramas = write_card(tmp_path, [views, cut_grid_views("astronaut", 3, 3)])
    assert sort_members(list_panoramas(group(tmp_path))) == sort_members(expected_panoramas)


def test_group_does_not_merge_two_locations_that_share_a_poster(tmp_path):
    scenes = [cut_grid_views("coffee", 2, 3), cut_grid_views("immunohistochemistry", 2, 3)]
    poster = load_photograph("astronaut")[40:200, 300:460]
    scenes[0][0][10:170, 20:180] = scenes[1][0][15:175, 50:210] = poster
    expected_panoramas = write_card(tmp_path, scenes)
    assert sort_members(list_panoramas(group(tmp_path))) == sort_members(expected_panoramas)


def test_group_merges_portrait_greyscale_and_high_bit_depth_images(tmp_path):
    left, middle, right = cut_grid_views("astronaut")
    save_jpeg(left, tmp_path / "c.jpg")
    save_jpeg(load_photograph("astronaut")[:400, 260:560], tmp_path / "a.jpg")
    Image.fromarray(middle).convert("L").save(tmp_path / "d.png")
    tifffile.imwrite(tmp_path / "b.tif", right.astype("u2") * 3 + 5000)
    assert list_panoramas(group(tmp_path)) == [["c.jpg", "a.jpg", "d.png", "b.tif"]]


def test_group_weighs_the_time_gap_between_images_without_overlap(tmp_path):
    probabilities = {}
    for time_gap in (3, None, 90_000):
        save_jpeg(load_photograph("coffee")[:300, :400], tmp_path / "a.jpg", 0)
        save_jpeg(load_photograph("coffee")[:300, 500:], tmp_path / "b.jpg", time_gap)
        row = group(tmp_path).rows[0]
        probabilities[time_gap] = row.confidence if row.panorama else 1 - row.confidence
    assert probabilities[3] > probabilities[None]
    assert probabilities[None] > probabilities[90_000]


@pytest.fixture(scope="module")
def group_two_rows(tmp_path_factory):
    """Return a function that groups two rows without overlap, taken `time_gap` seconds apart.

    Each row has three images, taken 4 seconds apart. Results are cached.
    """

    @cache
    def run_group(time_gap):
        directory = tmp_path_factory.mktemp("rows")
        views = cut_grid_views("immunohistochemistry", 3, 3)
        for index, rgb in enumerate(views[:3] + views[6:]):
            save_jpeg(rgb, directory / f"{index}.jpg", 4 * index + (time_gap - 4) * (index > 2))
        save_jpeg(cut_grid_views("coffee")[0], directory / "other.jpg", 9000)
        return group(directory)

    return run_group


@pytest.mark.parametrize(
    ("time_gap", "min_probability", "max_probability"), [(4, 0.9, 1), (300, 0, 0.7), (1800, 0, 0.3)]
)
def test_group_merge_probability_falls_with_the_time_gap(
    group_two_rows, time_gap, min_probability, max_probability
):
    upper, _, _, lower, *_ = group_two_rows(time_gap).rows
    probability = upper.confidence if upper.panorama == lower.panorama else 1 - upper.confidence
    assert probability >= min_probability
    assert probability <= max_probability


@pytest.mark.parametrize(
    ("time_gap", "expected_count"),
    [
        (4, 1),
        pytest.param(
            300, 2, marks=pytest.mark.xfail(strict=True, reason="merged with probability 0.61")
        ),
        (1800, 2),
    ],
)
def test_group_merges_rows_without_overlap_only_at_the_same_capture_interval(
    group_two_rows, time_gap, expected_count
):
    assert len(list_panoramas(group_two_rows(time_gap))) == expected_count


@pytest.fixture(scope="module")
def incremental_results(shared_card, tmp_path_factory):
    """Run `group` twice on 16 of the card's images, then on all 17; return the three results."""
    source_directory, names = shared_card
    card = tmp_path_factory.mktemp("incremental") / "card"
    output_path = card.with_name("groups.csv")
    shutil.copytree(source_directory, card, ignore=shutil.ignore_patterns(names.row[2]))
    initial_result = group(card, output_path)
    repeated_result = group(card, output_path)
    shutil.copy(source_directory / names.row[2], card)
    return initial_result, repeated_result, group(card, output_path)


def test_group_reuses_the_cache_without_changing_the_rows(shared_card, incremental_results):
    initial_result, repeated_result, extended_result = incremental_results
    assert repeated_result.summary["pairs_measured"] == 0
    assert extended_result.summary["pictures_from_cache"] == 16
    assert extended_result.summary["pairs_measured"] > 0
    assert extended_result.summary["pairs_measured"] < initial_result.summary["pairs_measured"] / 3
    assert extended_result.rows == group(shared_card[0], jobs=1).rows


@pytest.mark.xfail(strict=True, reason="one new image among 16 cached ones costs 18 comparisons")
def test_group_compares_no_more_pairs_than_a_new_image_has(incremental_results):
    *_, extended_result = incremental_results
    assert extended_result.summary["pairs_measured"] <= 16


def test_group_recomputes_a_replaced_image_and_damaged_cache_entries(card, names):
    group(card, "groups.csv")
    with closing(sqlite3.connect("groups.work/cache.sqlite")) as database, database:
        database.execute("UPDATE results SET checksum = 0 WHERE length(value) > 9000")
    save_jpeg(cut_grid_views("coffee", 2, 3)[5], card / names.outliers[0])
    assert [*names.row, names.outliers[0]] in list_panoramas(group(card, "groups.csv"))


@pytest.mark.parametrize("view_count", [0, 1])
def test_group_flags_truncated_and_blank_files_and_processes_the_rest(tmp_path, view_count):
    write_card(tmp_path, [cut_grid_views("coffee")[:view_count]])
    (tmp_path / "cut.jpg").write_bytes((SAMPLE_DIRECTORY / "1_1.jpg").read_bytes()[:4000])
    Image.new("RGB", (50, 50), "red").save(tmp_path / "=blank.png")
    if view_count:
        Image.fromarray(load_photograph("coffee")[:1]).save(tmp_path / "line.png")
    process = run_panocli("group", tmp_path, "--out", "-", exit_code=3)
    statuses = {row["image"]: row["status"] for row in read_rows(process.stdout)}
    assert statuses.pop("cut.jpg").startswith("unreadable")
    assert "cut.jpg" in process.stderr
    assert statuses.pop("'=blank.png") == "blank"
    assert list(statuses.values()) == ["ok"] * 2 * view_count


def test_group_gives_the_same_rows_for_directories_files_and_stdin(card, names):
    (card / "sub").mkdir()
    (card / names.row[0]).rename(card / "sub" / names.row[0])
    (card / "link.jpg").symlink_to(names.grid[0])
    (card / "notes.txt").write_text("no picture")
    paths = [f"{path.relative_to(card.parent)}" for path in card.rglob("*")]
    expected_csv = run_panocli("group", "-", "-o", "-", input="\0".join(paths) + "\0").stdout
    assert run_panocli("group", *paths, "-o", "-").stdout == expected_csv
    assert run_panocli("group", card, "-o", "-").stdout == expected_csv.replace("card/", "")
    assert len(read_rows(expected_csv)) == 17


@pytest.mark.parametrize("copy", [False, True])
def test_group_into_creates_a_directory_per_panorama_idempotently(card, names, copy):
    original_contents = {path: path.read_bytes() for path in card.iterdir()}
    output_directory = card / "sorted"
    first_result, second_result = (
        group(card, "groups.csv", into=output_directory, copy=copy) for _ in range(2)
    )
    assert first_result.rows == second_result.rows
    assert not second_result.problems
    assert list_exported_files(output_directory) == sort_members(names.panoramas)
    for path in output_directory.glob("*/*"):
        assert path.is_symlink() != copy
        assert path.read_bytes() == original_contents[card / path.name]
    assert {path: path.read_bytes() for path in original_contents} == original_contents


def test_group_into_numbers_equal_names_and_overwrites_nothing(tmp_path):
    for index, rgb in enumerate(cut_grid_views("coffee")):
        save_jpeg(rgb, tmp_path / "card" / f"{index}" / "a.jpg")
    group(tmp_path / "card", into=tmp_path / "new", copy=True)
    assert list_exported_files(tmp_path / "new") == [["a-2.jpg", "a-3.jpg", "a.jpg"]]
    edited_path = tmp_path / "new" / "a" / "a-2.jpg"
    edited_path.write_text("edited")
    [problem] = group(tmp_path / "card", into=tmp_path / "new", copy=True).problems
    assert f"{edited_path}" in problem
    assert edited_path.read_text() == "edited"


def test_group_rejects_invalid_options_before_writing(card):
    for options, expected_message in [
        ({"into": card}, "contains the input images"),
        ({"into": next(card.iterdir()) / "x"}, "cannot be written"),
        ({"copy": True}, "only with --into"),
        ({"corrections": SAMPLE_DIRECTORY / "truth.txt"}, "image,panorama"),
    ]:
        with pytest.raises(InputError, match=expected_message):
            group(card, "groups.csv", **options)
    assert list(card.parent.iterdir()) == [card]


def test_group_corrections_move_remove_and_merge(card, names):
    grid, row, column, [first_outlier, second_outlier] = names
    panoramas_by_image = {image: panorama for image, panorama, *_ in group(card, "groups.csv").rows}
    row_panorama = panoramas_by_image[row[0]]

    result = apply_corrections(card, {first_outlier: row_panorama, grid[8]: ""})
    expected_panoramas = [grid[:8], [*row, first_outlier], column]
    assert sort_members(list_panoramas(result)) == sort_members(expected_panoramas)
    reviewed_images = {image for image, *_, status in result.rows if status == "reviewed"}
    assert reviewed_images == {first_outlier, grid[8]}

    result = apply_corrections(card, dict.fromkeys(column, row_panorama) | {second_outlier: "=own"})
    expected_panoramas = [grid, row + column, [second_outlier]]
    assert sort_members(list_panoramas(result)) == sort_members(expected_panoramas)


def test_group_corrections_split_a_panorama_and_stale_directories_are_reported(card, names):
    group(card, "groups.csv", into="first")
    result = apply_corrections(card, dict.fromkeys(names.grid[:3], "../top"))
    assert names.grid[:3] in list_panoramas(result)
    assert names.grid[3:] in list_panoramas(result)
    expected_files = list_exported_files(card.parent / "first")
    assert group(card, "groups.csv", corrections="corrections.csv", into="first").problems
    assert list_exported_files(card.parent / "first") == expected_files
    group(card, "groups.csv", corrections="corrections.csv", into="second")
    assert sorted(names.grid[:3]) in list_exported_files(card.parent / "second")


def test_group_assigns_a_new_image_to_the_reviewed_panorama_that_it_overlaps(card, names):
    apply_corrections(card, dict.fromkeys(names.row, "cup"))
    save_jpeg(cut_grid_views("coffee", 2, 3)[4], card / "new.jpg")
    new_row = group(card, "groups.csv", corrections="corrections.csv").rows[-1]
    assert (new_row.image, new_row.panorama, new_row.status) == ("new.jpg", "cup", "ok")


def test_group_preserves_reviewed_rows_of_its_output(card, names):
    corrections = dict.fromkeys(names.grid[:3], "top") | {names.row[0]: ""}
    expected_rows = apply_corrections(card, corrections).rows
    assert group(card, "groups.csv").rows == expected_rows
    (card / names.grid[0]).rename("removed.jpg")
    group(card, "groups.csv")
    (card.parent / "removed.jpg").rename(card / names.grid[0])
    assert group(card, "groups.csv").rows == expected_rows
    assert undo_corrections(card).rows == group(card, "groups.csv").rows
    assert {row["status"] for row in read_rows(card.parent / "groups.csv")} == {"ok"}


def test_evaluate_counts_images_with_exactly_their_panorama(tmp_path):
    def write_groups(file_name, panoramas):
        lines = [f"{index}.jpg,{panorama.strip()}" for index, panorama in enumerate(panoramas)]
        (tmp_path / file_name).write_text("\n".join(["image,panorama", *lines]))
        return tmp_path / file_name

    groups_path = write_groups("groups.csv", "aabb ccc ")
    truth_path = write_groups("truth.csv", "xxyyyzz  ")
    assert evaluate(groups_path, truth_path)[:2] == (9, pytest.approx(3 / 9))
    scores = json.loads(run_panocli("evaluate", groups_path, truth_path, "--json").stdout)
    assert scores["wrong_panoramas"] == ["y", "z"]
    assert scores["wrongly_placed"] == ["7.jpg"]
    assert "1 of 3" in run_panocli("evaluate", groups_path, truth_path).stdout
    with pytest.raises(InputError, match="image,panorama"):
        evaluate(groups_path, SAMPLE_DIRECTORY / "truth.txt")
