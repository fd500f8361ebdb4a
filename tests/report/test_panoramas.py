"""Test moving, joining and splitting panoramas, in groups and in mixed series."""

import pytest

from panocli import InputError, group, run_all, write_report
from tests.grouping.scenes import cut_grid_views, write_card
from tests.helpers import run_panocli
from tests.report.page_helpers import get_image_names, locate_card, press_keys, save_download


def get_panoramas(page):
    return sorted(
        sorted(get_image_names(block)) for block in page.locator(".block:not(.outliers)").all()
    )


def test_group_keeps_the_moves_splits_and_joins_of_the_page(page, tmp_path):
    scenes = [
        cut_grid_views("astronaut", 2, 3),
        cut_grid_views("coffee"),
        cut_grid_views("immunohistochemistry", 3, 1),
    ]
    grid, strip, column, [outlier] = write_card(
        tmp_path / "c", [*scenes, cut_grid_views("rocket")[:1]]
    )
    initial_names = {
        row.image: row.panorama for row in group(tmp_path / "c", tmp_path / "g.csv").rows
    }
    run_panocli("report", "c", "g.csv", "--out", "r.html", cwd=tmp_path)
    page.goto((tmp_path / "r.html").as_uri())
    assert (
        save_download(page, tmp_path / "same.csv").read_bytes() == (tmp_path / "g.csv").read_bytes()
    )
    assert f"bottom side overlaps {column[1]}" in locate_card(page, column[0]).inner_text()
    locate_card(page, grid[3]).get_by_text("Split").click()
    locate_card(page, outlier).get_by_text("Move").click()
    page.locator("#picker-options").get_by_text(
        f"Panorama {initial_names[grid[0]]}", exact=True
    ).click()
    locate_card(page, strip[0]).locator(".card").click()
    locate_card(page, strip[1]).locator(".card").focus()
    press_keys(page, "j")
    page.fill("#picker-filter", initial_names[column[0]])
    press_keys(page, "ArrowDown", "Enter")
    page.reload()
    expected = sorted(map(sorted, [[*grid[:3], outlier], grid[3:], strip[1:] + column]))
    assert get_panoramas(page) == expected
    rows = group(
        tmp_path / "c", tmp_path / "g.csv", corrections=save_download(page, tmp_path / "r.csv")
    ).rows
    names = {row.panorama for row in rows} - {None}
    panoramas = [sorted(row.image for row in rows if row.panorama == name) for name in names]
    assert sorted(panoramas) == expected
    write_report(tmp_path / "c", tmp_path / "g.csv", tmp_path / "again.html")
    page.goto((tmp_path / "again.html").as_uri())
    assert get_panoramas(page) == expected
    assert page.inner_text("#saving") == "Nothing to save"
    with pytest.raises(InputError, match="holds groups"):
        write_report(tmp_path / "c", tmp_path / "g.csv", tmp_path / "r.html", truth="r.csv")


def test_run_all_keeps_the_secondary_panoramas_of_a_mixed_series(page, tmp_path):
    large_panorama, small_panorama = write_card(
        tmp_path / "d", [cut_grid_views("astronaut", 2, 2), cut_grid_views("coffee")]
    )
    options = {"out": tmp_path / "a.csv", "report": True, "jobs": 1}
    assert run_all(tmp_path / "d", **options).verdicts[0].status == "mixed"
    page.goto((tmp_path / "a.html").as_uri())
    assert get_panoramas(page) == sorted(map(sorted, [large_panorama, small_panorama]))
    locate_card(page, large_panorama[0]).locator(".card").focus()
    press_keys(page, "m", "Enter")
    run = run_all(tmp_path / "d", corrections=save_download(page, tmp_path / "r.csv"), **options)
    secondary_names = [
        row.image for row in run.verdicts if (row.extra, row.status) == (1, "reviewed / panorama 2")
    ]
    assert sorted(secondary_names) == sorted([large_panorama[0], *small_panorama])
    assert not run.problems
    page.evaluate("localStorage.clear()")
    page.reload()
    assert get_panoramas(page) == sorted([sorted(large_panorama[1:]), sorted(secondary_names)])
    page.get_by_text("Join", exact=True).first.click()
    press_keys(page, "Enter")
    run = run_all(tmp_path / "d", corrections=save_download(page, tmp_path / "r.csv"), **options)
    assert {(row.extra, row.status) for row in run.verdicts} == {(False, "reviewed")}
