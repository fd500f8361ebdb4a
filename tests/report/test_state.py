"""Test the review page's stored state across saves, reruns, reloads and tabs."""

import csv
import io
import json
import random
import re

import pytest

from panocli import group, run_all, write_report
from tests.grouping.scenes import cut_grid_views, write_card
from tests.helpers import copy_sample_series
from tests.report.page_helpers import (
    get_corrected_names,
    get_image_names,
    locate_card,
    press_keys,
    save_download,
)

STEP_COUNT = 100
REVIEW_JSON = re.compile(r'(id="review" data-storage="[^"]*">)(.*?)(</script>)', re.S)
READ_SECTIONS = """() => [...document.querySelectorAll("section")].map((section) => ({
  isChecked: section.querySelector("input").checked,
  isMember: Object.fromEntries([...section.querySelectorAll(".card")].map(
    (card) => [card.querySelector("code").textContent, card.classList.contains("member")])),
}))"""
FLIP_IMAGE = """(image) => [...document.querySelectorAll(".card code")]
  .find((code) => code.textContent === image).closest(".card").click()"""
# Chromium drops downloads that follow each other quickly, so this reads the blob instead.
READ_SAVED_CSV = """() => new Promise((resolve) => {
  URL.createObjectURL = (blob) => resolve(blob.text());
  HTMLAnchorElement.prototype.click = () => {};
  document.getElementById("save-csv").click();
})"""


@pytest.fixture(scope="module")
def series_html(tmp_path_factory):
    directory = tmp_path_factory.mktemp("series")
    run_all(copy_sample_series(directory / "data", 2), directory / "a.csv", report=True, jobs=1)
    return (directory / "a.html").read_text()


@pytest.fixture(scope="module")
def groups_html(tmp_path_factory):
    directory = tmp_path_factory.mktemp("groups")
    write_card(directory / "card", [cut_grid_views("astronaut"), cut_grid_views("coffee")])
    group(directory / "card", directory / "g.csv", jobs=1)
    write_report(directory / "card", directory / "g.csv", directory / "g.html", jobs=1)
    return (directory / "g.html").read_text()


def parse_reviewed_labels(csv_text):
    """Return the panorama name of each reviewed image in `csv_text`; it is empty for none."""
    return {
        row["image"]: row["panorama"] if "panorama" in row else {"0": "1", "1": ""}[row["extra"]]
        for row in csv.DictReader(io.StringIO(csv_text))
        if row["status"] == "reviewed"
    }


class FakeRun:
    """A run's page on disk, which `rerun` updates without decoding an image.

    Reviewed rows persist across reruns, and those of the corrections replace them.
    """

    def __init__(self, page, html, path):
        self.html = html
        self.path = path
        self.review = json.loads(REVIEW_JSON.search(html)[2])
        sections = self.review["sections"]
        self.rows = {
            card["image"]: self.review["rows"][card["row_index"]]
            for section in sections
            for card in section["cards"]
        }
        self.tails = {
            assignment["name"]: assignment["tail"]
            for section in sections
            for assignment in [*section["assignments"], self.review["outlier_assignment"]]
        }
        self.rerun({})
        page.goto(path.as_uri())

    def rerun(self, reviewed_labels):
        for image, name in reviewed_labels.items():
            head, _, size, scope, _, _, _, list_line = self.rows[image]
            self.rows[image][:] = head, self.tails[name], size, scope, name, 0, True, list_line
        review_json = json.dumps(self.review)
        self.path.write_text(
            REVIEW_JSON.sub(lambda match: match[1] + review_json + match[3], self.html)
        )

    def predict_membership(self, reviewed_labels):
        """Return whether each image would be in a panorama after `rerun(reviewed_labels)`."""
        return {image: bool(reviewed_labels.get(image, row[4])) for image, row in self.rows.items()}


def save_reviewed_labels(page):
    return parse_reviewed_labels(page.evaluate(READ_SAVED_CSV))


def merge_membership(sections):
    return {image: value for section in sections for image, value in section["isMember"].items()}


def read_membership(page):
    return merge_membership(page.evaluate(READ_SECTIONS))


@pytest.fixture
def series_run(page, series_html, tmp_path):
    return FakeRun(page, series_html, tmp_path / "page.html")


@pytest.mark.parametrize(("html_fixture", "seed"), [("series_html", 0), ("groups_html", 1)])
def test_page_state_follows_the_model(page, html_fixture, seed, request, tmp_path):
    run = FakeRun(page, request.getfixturevalue(html_fixture), tmp_path / "page.html")
    rng = random.Random(seed)
    expected = page.evaluate(READ_SECTIONS)
    undo_stack = []
    saved_files = [{}]
    history = []
    for _ in range(STEP_COUNT):
        [action] = rng.choices(
            ["flip", "toggle", "undo", "save", "rerun", "reload"], [3, 3, 4, 3, 2, 1]
        )
        index = rng.randrange(len(expected))
        section = expected[index]
        image = rng.choice(sorted(section["isMember"]))
        history.append(f"{action} {image}")
        if action in ("flip", "toggle"):
            undo_stack.append(json.dumps(expected))
        match action:
            case "flip":
                page.evaluate(FLIP_IMAGE, image)
                section["isMember"][image] ^= True
                section["isChecked"] = True
            case "toggle":
                page.evaluate(f"document.querySelectorAll('section input')[{index}].click()")
                section["isChecked"] ^= True
            case "undo":
                page.evaluate("document.getElementById('undo').click()")
                expected = json.loads(undo_stack.pop()) if undo_stack else expected
            case "save":
                saved_files.append(save_reviewed_labels(page))
            case "rerun":  # A scheduled run may still read the previous file.
                run.rerun(rng.choice(saved_files[-2:]))
            case "reload":
                page.reload()
                undo_stack.clear()
        assert page.evaluate(READ_SECTIONS) == expected, history
        is_saved = page.evaluate("document.getElementById('saving').textContent") != "Unsaved work"
        if action == "save":
            assert is_saved, history
        if is_saved:
            assert run.predict_membership(saved_files[-1]) == merge_membership(expected), history


def test_flips_in_a_stale_tab_survive_a_real_rerun(page, tmp_path):
    data = copy_sample_series(tmp_path / "data", 1)
    options = {"out": tmp_path / "a.csv", "report": True, "jobs": 1}
    run_all(data, **options)
    page.goto((tmp_path / "a.html").as_uri())
    press_keys(page, "Enter")
    run_all(data, corrections=save_download(page, tmp_path / "r.csv"), **options)
    press_keys(page, "1", "2")
    expected = read_membership(page)
    save_download(page, tmp_path / "r.csv")
    page.reload()
    assert read_membership(page) == expected
    run = run_all(data, corrections=tmp_path / "r.csv", **options)
    assert {row.image: not row.extra for row in run.verdicts} == expected


def test_undo_after_a_save_is_saved_as_a_reviewed_label(page, series_run):
    expected = read_membership(page)
    page.evaluate(FLIP_IMAGE, "1_1.jpg")
    series_run.rerun(save_reviewed_labels(page))
    press_keys(page, "u")
    page.reload()
    assert read_membership(page) == expected
    assert page.inner_text("#saving") == "Unsaved work"
    assert bool(save_reviewed_labels(page)["1_1.jpg"]) == expected["1_1.jpg"]


def test_unchecking_saves_only_the_corrections_as_reviewed(page, series_run):
    page.evaluate(FLIP_IMAGE, "1_1.jpg")
    page.locator("section input:checked").uncheck()
    assert get_corrected_names(page) == ["1_1.jpg"]
    assert list(save_reviewed_labels(page)) == ["1_1.jpg"]


def test_unchecking_keeps_a_join(page, groups_html, tmp_path):
    FakeRun(page, groups_html, tmp_path / "page.html")
    page.get_by_text("Join", exact=True).first.click()
    press_keys(page, "Enter")
    checkbox = page.locator("section", has=page.locator(".card")).locator("input")
    checkbox.check()
    expected = save_reviewed_labels(page)
    checkbox.uncheck()
    page.reload()
    assert len(get_image_names(page.locator(".block").first)) == 6
    assert save_reviewed_labels(page) == expected


def test_an_external_review_replaces_a_saved_label(page, series_run):
    expected = read_membership(page)
    page.evaluate(FLIP_IMAGE, "1_1.jpg")
    series_run.rerun(save_reviewed_labels(page) | {"1_1.jpg": "1" if expected["1_1.jpg"] else ""})
    page.reload()
    assert read_membership(page) == expected
    assert page.inner_text("#saving") == "Nothing to save"


def test_an_external_review_leaves_an_unsaved_label(page, series_run):
    was_member = read_membership(page)["1_1.jpg"]
    page.evaluate(FLIP_IMAGE, "1_1.jpg")
    series_run.rerun({"1_1.jpg": "1" if was_member else ""})
    page.reload()
    save_reviewed_labels(page)
    page.reload()
    assert get_corrected_names(page) == ["1_1.jpg"]


def test_two_tabs_share_their_corrections(page, series_run):
    other_tab = page.context.new_page()
    other_tab.goto(page.url)
    page.evaluate(FLIP_IMAGE, "1_1.jpg")
    other_tab.wait_for_selector(".flipped")
    other_tab.evaluate(FLIP_IMAGE, "2_1.jpg")
    page.wait_for_function("() => document.querySelectorAll('.flipped').length === 2")
    assert sorted(get_corrected_names(page)) == ["1_1.jpg", "2_1.jpg"]


def test_corrections_in_the_legacy_format_are_imported_once(page, series_run):
    head, tail, size, _, name, *_ = series_run.rows["1_1.jpg"]
    name = "" if name else "1"
    assignment = {"name": name, "label": "Label", "tail": series_run.tails[name]}
    legacy_state = {"chosen": {f"{head}{size}": {"place": assignment, "over": tail}}, "saved": {}}
    storage_key = page.get_attribute("#review", "data-storage")
    page.evaluate(
        "(item) => localStorage.setItem(...item)", [storage_key, json.dumps(legacy_state)]
    )
    page.reload()
    assert get_corrected_names(page) == ["1_1.jpg"]
    assert page.inner_text("#saving") == "Unsaved work"
    locate_card(page, "1_1.jpg").locator(".card").click()
    page.reload()
    assert get_corrected_names(page) == []
