import shutil

from panocli.images import decoder_key
from tests.helpers import ROOT


def test_compute_decoder_key_covers_every_source_file_of_the_package(tmp_path, monkeypatch):
    package_copy = shutil.copytree(
        ROOT / "panocli/images", tmp_path / "images", ignore=shutil.ignore_patterns("__pycache__")
    )
    source_paths = sorted(package_copy.rglob("*.py"))
    assert package_copy / "reading.py" in source_paths
    assert package_copy / "restoration/series.py" in source_paths
    monkeypatch.setattr(decoder_key, "_DECODER_LIBRARIES", ())  # their lookup is slow
    compute_uncached_key = decoder_key.compute_decoder_key.__wrapped__
    key = compute_uncached_key()
    monkeypatch.setattr(decoder_key, "_PACKAGE_DIRECTORY", package_copy)
    assert compute_uncached_key() == key

    for path in source_paths:
        previous_key = key
        path.write_text(path.read_text() + "# edited\n")
        key = compute_uncached_key()
        assert key != previous_key, path
