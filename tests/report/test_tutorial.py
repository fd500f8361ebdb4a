import os
import re
import subprocess
import sys
from pathlib import Path

from tests.helpers import ROOT
from tests.report.page_helpers import press_keys, save_download


def test_tutorial_commands_run_as_written(page, tmp_path):
    (tmp_path / "data").symlink_to(ROOT / "data")
    first_block, *later_blocks = re.findall(
        r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S
    )
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

    def run_shell(commands):
        return subprocess.check_output(["sh", "-ec", commands], cwd=tmp_path, env=env, text=True)

    assert run_shell(first_block).startswith("series,image,extra,confidence,status\n1,1_1.jpg,")
    page.goto((tmp_path / "report.html").as_uri())
    press_keys(page, *["Enter"] * 12)
    save_download(page, tmp_path / "reviewed.csv")
    output = run_shell("".join(later_blocks))
    true_outliers = set((tmp_path / "pictures/truth.txt").read_text().split())
    assert len(set((tmp_path / "submission.txt").read_text().split()) ^ true_outliers) <= 2
    assert "accuracy after" in output
