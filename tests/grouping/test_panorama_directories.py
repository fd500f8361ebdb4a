"""Test that `group --into` reports every entry that disagrees with the groups."""

from pathlib import Path

import pytest

from panocli.grouping.groups_csv import GroupAssignment
from panocli.grouping.panorama_directories import export_panoramas
from panocli.status import OK

PANORAMAS = {"a/1.jpg": "p", "b/1.jpg": "p", "a/2.jpg": "p", "a/3.jpg": "q", "a/4.jpg": "q"}


@pytest.fixture(params=[False, True], ids=["symlink", "copy"])
def export_groups(request, tmp_path, monkeypatch):
    """Export `PANORAMAS`, and return a function that exports again and lists reported entries."""
    monkeypatch.chdir(tmp_path)
    for name in [*PANORAMAS, "a/5.jpg"]:
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(name)

    def export_and_list_entries(panoramas):
        assignments = [GroupAssignment(name, panoramas[name], 1, 1, OK) for name in panoramas]
        paths = {name: f"{tmp_path / name}" for name in panoramas}
        problems = export_panoramas("into", assignments, paths, request.param)
        return sorted(problem.partition(": ")[0] for problem in problems)

    assert export_and_list_entries(PANORAMAS) == []
    return export_and_list_entries


def test_export_panoramas_reports_all_moved_images_and_adds_nothing(export_groups):
    reported_entries = export_groups(PANORAMAS | {"b/1.jpg": "", "a/4.jpg": "p"})
    assert reported_entries == ["into/p/1-2.jpg", "into/q/4.jpg"]
    assert not Path("into/p/4.jpg").exists()


def test_export_panoramas_reports_a_renamed_original(export_groups):
    Path("a/2.jpg").rename("a/9.jpg")
    panoramas = {name.replace("2", "9"): panorama for name, panorama in PANORAMAS.items()}
    assert export_groups(panoramas) == ["into/p/2.jpg"]


def test_export_panoramas_reports_deleted_originals_and_adds_new_images(export_groups):
    Path("a/3.jpg").unlink()
    Path("a/4.jpg").unlink()
    panoramas = dict.fromkeys(["a/1.jpg", "b/1.jpg", "a/2.jpg", "a/5.jpg"], "p")
    assert export_groups(panoramas) == ["into/q/3.jpg", "into/q/4.jpg"]
    assert Path("into/p/5.jpg").exists()


def test_export_panoramas_ignores_stitching_output_and_hidden_files(export_groups):
    for name in ("p.tif", "p/project.pto", "p/._1.jpg"):
        Path("into", name).write_text("other")
    assert export_groups(PANORAMAS) == []
