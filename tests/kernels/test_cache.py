"""Test that compiled kernels are cached, and that the cache never breaks or corrupts a run."""

import runpy
import subprocess
import sys
from pathlib import Path

import numba
import pytest

from panocli.kernels import cache

CALLER_SOURCE = """
from callee import get_value
from panocli.kernels import kernel

@kernel
def double_value():
    return 2 * get_value()
"""
CALLEE_SOURCE = "from panocli.kernels import kernel\n@kernel\ndef get_value():\n    return {}\n"
FILL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"


def run_caller(directory, setup_code=""):
    """Call the kernel in a new process; return its result and its number of cache hits."""
    code = (
        f"from caller import double_value\n{setup_code}\n"
        "print(double_value(), len(double_value.stats.cache_hits))"
    )
    environment = {"NUMBA_CACHE_DIR": directory / "cache", "PYTHONDONTWRITEBYTECODE": "1"}
    output = subprocess.check_output([sys.executable, "-c", code], cwd=directory, env=environment)
    return tuple(map(int, output.split()))


def corrupt_files(directory, pattern, corrupt):
    paths = list(directory.rglob(pattern))
    assert paths
    for path in paths:
        path.write_bytes(corrupt(path.read_bytes()))


def define_kernel(directory, value):
    """Write a module to `directory`, and return its kernel, which returns `value`."""
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "callee.py").write_text(CALLEE_SOURCE.format(value))
    cache._create_cache_directory.cache_clear()  # as in a new process
    return runpy.run_path(str(directory / "callee.py"))["get_value"]


@pytest.fixture
def cache_root(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    yield tmp_path / "cache"
    cache._create_cache_directory.cache_clear()


def test_kernel_is_loaded_from_cache_unless_stale_or_corrupt(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER_SOURCE)
    (tmp_path / "callee.py").write_text(CALLEE_SOURCE.format(1))
    assert run_caller(tmp_path) == (2, 0)
    assert run_caller(tmp_path) == (2, 1)

    (tmp_path / "callee.py").write_text(CALLEE_SOURCE.format(4))
    assert run_caller(tmp_path) == (8, 0)

    corrupt_files(tmp_path, "*.nbi", lambda content: content[:30])
    assert run_caller(tmp_path) == (8, 0)
    corrupt_files(tmp_path, "*.nbc", lambda content: content[:500] + bytes(200) + content[700:])
    assert run_caller(tmp_path) == (8, 0)
    assert run_caller(tmp_path) == (8, 1)


def test_kernel_runs_on_full_disk(tmp_path):
    pytest.importorskip("resource")
    (tmp_path / "caller.py").write_text(CALLER_SOURCE)
    (tmp_path / "callee.py").write_text(CALLEE_SOURCE.format(1))
    assert run_caller(tmp_path, FILL_DISK) == (2, 0)
    assert not list(tmp_path.rglob("*.nb*"))


def test_kernel_runs_without_writable_cache_directory(tmp_path, cache_root, monkeypatch):
    cache_root.write_text("a file in the directory's place")
    monkeypatch.setattr(numba.config, "CACHE_LOCATOR_CLASSES", "UserProvidedCacheLocator")
    assert define_kernel(tmp_path / "source", 3)() == 3
    assert not list(tmp_path.rglob("*.nb*"))


def test_cache_directory_is_inside_numba_cache_dir(tmp_path, cache_root):
    assert Path(define_kernel(tmp_path / "source", 1).stats.cache_path).is_relative_to(cache_root)


def test_cache_directory_changes_with_another_subpackage(tmp_path, cache_root, monkeypatch):
    package = tmp_path / "package"
    monkeypatch.setattr(cache, "_PACKAGE_DIRECTORY", package)
    define_kernel(package / "images", 1)
    original_path = define_kernel(package / "template", 1).stats.cache_path
    assert define_kernel(package / "template", 1).stats.cache_path == original_path
    define_kernel(package / "images", 2)
    assert define_kernel(package / "template", 1).stats.cache_path != original_path


def test_cache_evicts_old_directories(tmp_path, cache_root):
    for value in range(cache.MAX_CACHE_DIRECTORIES + 2):
        latest_path = Path(define_kernel(tmp_path / "source", value).stats.cache_path)
    assert len(list(cache_root.glob("*/panocli-*"))) == cache.MAX_CACHE_DIRECTORIES
    assert latest_path.is_dir()


def test_kernel_leaves_other_numba_functions_unaffected(tmp_path, cache_root):
    def get_default_cache_path():
        return numba.njit(cache=True)(lambda: None).stats.cache_path

    expected_path = get_default_cache_path()
    expected_locators = numba.config.CACHE_LOCATOR_CLASSES
    define_kernel(tmp_path / "source", 1)
    assert get_default_cache_path() == expected_path
    assert expected_locators == numba.config.CACHE_LOCATOR_CLASSES


def test_dense_hog_runs_without_sysconf():
    # psutil is imported first, since it calls sysconf on Linux, and only there.
    code = "import os, psutil, numpy, panocli; del os.sysconf; panocli.dense_hog(numpy.eye(50))"
    subprocess.run([sys.executable, "-c", code], check=True)
