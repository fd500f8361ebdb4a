import numpy as np
import pytest
from hypothesis import settings
from PIL import Image
from safetensors.numpy import save_file
from threadpoolctl import threadpool_limits

from panocli.report.explanations import replace_invalid_utf8
from panocli.template import array_api, runner
from tests.helpers import SAMPLE_DIRECTORY, copy_sample_series, load_sample_series, run_panocli
from tests.template.scenes import create_random_vgg

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Sanitize captured output: xdist sends only UTF-8, and some tests log other file names."""
    report = yield
    report.sections = [(title, replace_invalid_utf8(text)) for title, text in report.sections]
    return report


@pytest.fixture(scope="session", autouse=True)
def single_threaded_blas():
    """Idle BLAS threads spin, and would take CPU time from the other xdist workers."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def no_weights(monkeypatch):
    """Fail the test if it loads VGG weights."""
    for module in (array_api, runner):
        monkeypatch.setattr(module, "load_backbone", lambda _: pytest.fail("weights were loaded"))


@pytest.fixture
def data(tmp_path):
    """Return a directory with copies of three sample series."""
    return copy_sample_series(tmp_path / "data", 3)


@pytest.fixture(scope="session")
def sample_answers(tmp_path_factory):
    """Return the path of the answers CSV that `run-all` writes for the sample."""
    output_path = tmp_path_factory.mktemp("sample") / "answers.csv"
    run_panocli("run-all", SAMPLE_DIRECTORY, "--out", output_path)
    return output_path


@pytest.fixture(scope="session")
def panoramas(tmp_path_factory):
    """Return a directory of three wide images, each a sample series side by side."""
    directory = tmp_path_factory.mktemp("panoramas")
    for number in (4, 7, 11):
        Image.fromarray(np.hstack(load_sample_series(number))).save(directory / f"{number}.jpg")
    return directory


@pytest.fixture(scope="session")
def weights(tmp_path_factory):
    """Return the path of small, random VGG weights."""
    path = tmp_path_factory.mktemp("weights") / "small.safetensors"
    save_file(create_random_vgg(16), path)
    return path
