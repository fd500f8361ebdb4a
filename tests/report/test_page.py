import os
import shutil
from collections import defaultdict

import pytest
from PIL import Image

from panocli import InputError, evaluate, run_all, write_report
from panocli.outliers.formats.answers import read_answers, write_answers
from panocli.outliers.series import ImagePrediction
from panocli.status import REVIEWED
from tests.grouping.scenes import cut_grid_views
from tests.helpers import SAMPLE_DIRECTORY, copy_sample_series, run_panocli
from tests.report.page_helpers import (
    get_corrected_names,
    get_image_names,
    locate_card,
    press_keys,
    save_download,
)

SPECIAL_NAMES = [
    "=1,2.jpg",
    "<img src=x onerror=document.title=1>.jpg",
    "<!--<script>.jpg",
    "é😀.jpg",
    os.fsdecode(b"\xff.jpg"),
]


def open_report(page, data, answers, page_path, **options):
    write_report(data, answers, page_path, jobs=1, **options)
    page.goto(page_path.as_uri())


@pytest.fixture(scope="module")
def sample_page_url(sample_answers, tmp_path_factory):
    page_path = tmp_path_factory.mktemp("page") / "r.html"
    write_report(SAMPLE_DIRECTORY, sample_answers, page_path, jobs=1)
    return page_path.as_uri()


def test_save_writes_flips_made_before_a_reload(page, sample_answers, tmp_path):
    open_report(page, SAMPLE_DIRECTORY, sample_answers, tmp_path / "r.html", limit=3)
    initial_rows = read_answers(sample_answers)
    assert save_download(page, tmp_path / "same.csv").read_bytes() == sample_answers.read_bytes()
    names = page.locator("h3 .name").all_inner_texts()
    error_counts = defaultdict(float)
    for row in initial_rows:
        error_counts[row.series] += 1 - row.confidence
    largest_counts = sorted(error_counts.values())[:-4:-1]
    assert [error_counts[name] for name in names] == pytest.approx(largest_counts)
    assert f"About {sum(error_counts.values()):.1f} mistakes left" in page.inner_text("#progress")
    flipped = {
        get_image_names(section)[index]
        for index, section in enumerate(page.locator("section").all())
    }
    page.locator(".card").first.click()
    press_keys(page, "ArrowDown", "2", "ArrowDown", "ArrowRight", "ArrowRight", "ArrowRight", " ")
    page.reload()
    assert set(get_corrected_names(page)) == flipped
    assert "3 of 3 series" in page.inner_text("#progress")
    expected = [
        row.to_reviewed(row.extra != (row.image in flipped)) if row.series in names else row
        for row in initial_rows
    ]
    assert read_answers(save_download(page, tmp_path / "saved.csv")) == expected
    listed_names = save_download(page, tmp_path / "saved.txt", "#save-list").read_text().split()
    assert listed_names == [row.image for row in expected if row.extra]
    scores = evaluate(sample_answers, tmp_path / "saved.csv")
    assert scores.pictures == 15
    assert scores.accuracy == 12 / 15


def test_keys_act_on_the_series_in_view_after_scrolling(page, sample_page_url):
    page.goto(sample_page_url)
    page.locator(".card").first.click()
    later_section = page.locator("section").nth(7)
    expected = [*get_corrected_names(page), get_image_names(later_section)[1]]
    page.mouse.wheel(0, later_section.bounding_box()["y"] - 70)
    page.wait_for_function("() => scrollY > 1500")
    press_keys(page, " ", "2")
    assert get_corrected_names(page) == expected


def test_undo_and_enter_update_the_progress_after_a_save(page, sample_page_url, tmp_path):
    page.goto(sample_page_url)
    downloads = []
    page.on("download", lambda download: downloads.append(download))
    press_keys(page, "1", "2", "ArrowDown", "ArrowDown", "ArrowDown", "u")
    assert len(get_corrected_names(page)) == 1
    assert page.inner_text("#saving") == "Unsaved work"
    save_download(page, tmp_path / "a.csv")
    assert page.inner_text("#saving") == "Nothing to save"
    press_keys(page, "ArrowDown", "Enter")
    assert "2 of 12" in page.inner_text("#progress")
    assert len(downloads) == 1
    press_keys(page, "Control+z", "u")
    assert "0 of 12" in page.inner_text("#progress")
    assert page.inner_text("#saving") == "Unsaved work"


def test_corrections_persist_across_pages_of_the_same_data_only(page, data, tmp_path):
    answers = tmp_path / "a.csv"
    page_path = tmp_path / "r.html"
    run_all(data, answers, jobs=1)
    open_report(page, data, answers, page_path)
    press_keys(page, "1", "ArrowDown", "1", "ArrowDown", "1")
    corrected_names = get_corrected_names(page)
    copy_sample_series(data, 5)
    rows = run_all(data, answers, config="fast", jobs=1).verdicts
    open_report(page, data, answers, page_path, limit=1)
    saved_rows = read_answers(save_download(page, tmp_path / "saved.csv"))
    row_pairs = zip(saved_rows, rows, strict=True)
    changed_names = {saved.image for saved, row in row_pairs if saved.extra != row.extra}
    assert changed_names == set(corrected_names)
    open_report(page, shutil.copytree(data, tmp_path / "other"), answers, page_path)
    assert get_corrected_names(page) == []


def test_reviewed_series_are_shown_and_can_be_changed(page, sample_answers, tmp_path):
    rows = read_answers(sample_answers)
    write_answers(
        tmp_path / "a.csv",
        [row.to_reviewed(row.extra) if row.series == "2" else row for row in rows],
    )
    open_report(page, SAMPLE_DIRECTORY, tmp_path / "a.csv", tmp_path / "r.html", limit=1)
    assert page.get_by_text("(reviewed)").count() == 5
    locate_card(page, "2_1.jpg").locator(".card").click()
    assert read_answers(save_download(page, tmp_path / "b.csv"))[5] == rows[5].to_reviewed(
        not rows[5].extra
    )


@pytest.fixture
def three_member_page(tmp_path):
    """Return the page of a series with the members c, a, d from left to right and the outlier b."""
    (directory := tmp_path / "d" / "s").mkdir(parents=True)
    for name, rgb in zip(
        "cadb", [*cut_grid_views("coffee"), cut_grid_views("astronaut")[0]], strict=True
    ):
        Image.fromarray(rgb).resize((1200, 900)).save(directory / f"{name}.jpg")
    run_all(tmp_path / "d", tmp_path / "a.csv", report=True, jobs=1)
    return tmp_path / "a.html"


def test_page_orders_members_and_explains_their_edge_matches(page, three_member_page):
    page.goto(three_member_page.as_uri())
    blocks = [get_image_names(block) for block in page.locator(".block").all()]
    assert blocks == [["s/c.jpg", "s/a.jpg", "s/d.jpg"], ["s/b.jpg"]]
    assert (
        "left edge meets c.jpg, and its right edge meets d.jpg"
        in locate_card(page, "s/a.jpg").inner_text()
    )
    assert "no side edge meets a member" in locate_card(page, "s/b.jpg").inner_text()
    overview = page.inner_text("dl")
    assert f"{three_member_page.parent / 'd'}" in overview
    assert "default" in overview
    assert "Run" in overview


def test_viewer_loads_originals_and_falls_back_to_thumbnails(page, three_member_page):
    widths_script = (
        "[...document.querySelectorAll('#viewer-images img')].map((image) => image.naturalWidth)"
    )
    page.goto(three_member_page.as_uri())
    press_keys(page, "ArrowRight", "v")
    page.wait_for_function(f"() => {widths_script}.join() === '1200'")
    press_keys(page, "n")
    assert "at its right: s/a.jpg" in page.inner_text("#viewer-title")
    selected_box, neighbour_box = (
        image.bounding_box() for image in page.locator("#viewer-images img").all()
    )
    assert selected_box["x"] + selected_box["width"] == pytest.approx(neighbour_box["x"], abs=1)
    press_keys(page, " ", "Escape")
    assert get_corrected_names(page) == ["s/c.jpg"]
    shutil.rmtree(three_member_page.parent / "d")
    page.goto(shutil.copy(three_member_page, three_member_page.with_name("sent.html")).as_uri())
    locate_card(page, "s/a.jpg").get_by_text("Beside", exact=True).click()
    page.wait_for_function(f"() => {widths_script}.filter((width) => width > 300).length === 2")


def test_page_fits_twelve_images_in_a_narrow_viewport(page, tmp_path):
    (tmp_path / "d").mkdir()
    for index, rgb in enumerate(cut_grid_views("astronaut", 3, 3) + cut_grid_views("coffee", 1, 3)):
        Image.fromarray(rgb).save(tmp_path / "d" / f"{'long' * 12}{index}.jpg")
    run_all(tmp_path / "d", tmp_path / "a.csv", report=True, jobs=1)
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto((tmp_path / "a.html").as_uri())
    last_name = get_image_names(page)[-1]
    press_keys(page, "ArrowDown", *["ArrowRight"] * 12, " ")
    assert get_corrected_names(page) == [last_name]
    assert 0 < locate_card(page, last_name).bounding_box()["y"] < 640
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_page_escapes_file_names_and_saves_their_bytes(page, tmp_path):
    (tmp_path / "d").mkdir()
    for index, name in enumerate(SPECIAL_NAMES, 1):
        shutil.copy(SAMPLE_DIRECTORY / f"1_{index}.jpg", tmp_path / "d" / name)
    (tmp_path / "d" / "<b>.jpg").touch()
    run_panocli("run-all", "d", "--out", "a.csv", "--report", cwd=tmp_path, exit_code=3)
    page.goto((tmp_path / "a.html").as_uri())
    assert set(SPECIAL_NAMES[:4]) < set(page.locator(".card code").all_inner_texts())
    assert "<b>.jpg unreadable" in page.inner_text("#problems")
    assert page.title() == "panocli review"
    page.keyboard.press("Enter")
    expected = [
        row if row.extra is None else row.to_reviewed(row.extra)
        for row in read_answers(tmp_path / "a.csv")
    ]
    assert read_answers(save_download(page, tmp_path / "saved.csv")) == expected


def test_report_with_truth_lists_wrong_series_first(page, sample_answers, tmp_path):
    outlier_names = [row.image for row in read_answers(sample_answers) if row.extra]
    (tmp_path / "t.txt").write_text("\n".join([*outlier_names, "7_2.jpg"]))
    run_panocli(
        "report",
        SAMPLE_DIRECTORY,
        sample_answers,
        "--truth",
        "t.txt",
        "--out",
        "r.html",
        cwd=tmp_path,
    )
    page.goto((tmp_path / "r.html").as_uri())
    assert page.locator("h3 .name").first.inner_text() == "7"
    assert page.locator(".prediction-error").all_inner_texts() == ["Mistake: truly extra"]
    assert page.evaluate("document.getElementById('calibration').naturalWidth") > 0


def test_write_report_rejects_answers_for_other_data(sample_answers, data, tmp_path):
    with pytest.raises(InputError, match=r"4_1\.jpg .* is not in"):
        write_report(data, sample_answers, tmp_path / "r.html")


def test_report_and_corrections_match_names_with_surrounding_spaces(data, tmp_path):
    (tmp_path / "top").mkdir()
    data.rename(tmp_path / "top" / " a ")
    first_row = run_all(tmp_path / "top", tmp_path / "a.csv").verdicts[0]
    write_report(tmp_path / "top", tmp_path / "a.csv", tmp_path / "r.html")
    assert (tmp_path / "r.html").read_text().count("data:image/jpeg") == 15
    write_answers(
        tmp_path / "b.csv",
        [ImagePrediction(first_row.series, first_row.image, True, 1.0, REVIEWED)],
    )
    rerun = run_all(tmp_path / "top", tmp_path / "a.csv", corrections=tmp_path / "b.csv")
    assert rerun.verdicts[0] == first_row._replace(extra=True, confidence=1, status="reviewed")
