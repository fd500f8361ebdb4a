import os
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace

import cv2
import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import load_file, save
from skimage import data

from panocli.errors import InputError, PanocliError
from panocli.template.array_api import match_template
from panocli.template.search import DEFAULT_WEIGHTS
from panocli.template.weights import (
    PINNED_MODELS,
    PinnedModel,
    compute_checksum,
    load_backbone,
    resolve_weights,
)
from tests.template.scenes import (
    apply_pose,
    create_random_vgg,
    draw_schematic,
    draw_symbol,
    get_box,
    paste_patch,
)

requires_pretrained_weights = pytest.mark.skipif(
    os.environ.get("PANOCLI_TEST_WEIGHTS") != "1", reason="set PANOCLI_TEST_WEIGHTS=1 to download"
)


FULL_MODEL = create_random_vgg(11) | {
    "a.head": np.ones(10**6, "f4"),
    "pre_logits": np.ones(10**6, "f4"),
}
REVISION = "b" * 40


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A local mock of the hub, which records its requests and the number of bytes sent."""
    state = SimpleNamespace(
        content=save(FULL_MODEL),
        requests=[],
        sent_byte_count=0,
        supports_ranges=True,
        is_available=True,
    )

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests.append((self.path, self.headers))
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            body = state.content[first : last + 1] if state.supports_ranges else state.content
            state.sent_byte_count += len(body)
            self.send_response(
                (206 if state.supports_ranges else 200) if state.is_available else 403
            )
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        monkeypatch.setattr(
            huggingface_hub, "hf_hub_url", partial(huggingface_hub.hf_hub_url, endpoint=address)
        )
        monkeypatch.setenv("HF_TOKEN", "hf_dummy")
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        pinned = PinnedModel(REVISION, compute_checksum(create_random_vgg(11)))
        monkeypatch.setitem(PINNED_MODELS, DEFAULT_WEIGHTS, pinned)
        yield state
        server.shutdown()


def list_cached_files(tmp_path):
    return [path for path in tmp_path.glob("panocli/*") if path.suffix != ".lock"]


def test_load_backbone_downloads_only_the_pinned_convolutions_once(hub, tmp_path):
    for _ in range(2):
        assert len(load_backbone().layers) == 13
    assert hub.sent_byte_count < len(hub.content) - 7.9e6
    assert {path for path, _ in hub.requests} == {
        f"/{DEFAULT_WEIGHTS}/resolve/{REVISION}/model.safetensors"
    }
    assert {headers["User-Agent"] for _, headers in hub.requests} == {"panocli"}
    [file] = list_cached_files(tmp_path)
    np.testing.assert_equal(load_file(file), create_random_vgg(11))


@pytest.mark.parametrize(
    ("name", "is_token_disabled", "expected_header"),
    [
        (DEFAULT_WEIGHTS, False, None),
        ("timm/vgg11.tv_in1k", True, None),
        ("hf:someone/vgg11", True, None),
        ("hf:someone/vgg11", False, "Bearer hf_dummy"),
    ],
)
def test_resolve_weights_sends_the_token_according_to_hub_settings(
    hub, monkeypatch, name, is_token_disabled, expected_header
):
    constants = huggingface_hub.constants
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", is_token_disabled)
    resolve_weights(name)
    assert {headers["Authorization"] for _, headers in hub.requests} == {expected_header}


def test_load_backbone_works_without_range_requests(hub):
    hub.supports_ranges = False
    assert len(load_backbone("hf:someone/vgg11").layers) == 13


def test_load_backbone_does_not_cache_a_checksum_mismatch(hub, tmp_path):
    hub.content = save(FULL_MODEL | {"features.0.bias": FULL_MODEL["features.0.bias"] + 1})
    with pytest.raises(PanocliError, match="do not match the pinned checksum"):
        load_backbone()
    assert not list_cached_files(tmp_path)


@pytest.mark.parametrize("name", [DEFAULT_WEIGHTS, "hf:someone/vgg11"])
def test_resolve_weights_replaces_a_corrupt_cache_file(hub, name):
    file = resolve_weights(name)
    file.write_bytes(file.read_bytes()[:-8] + b"damaged!")
    np.testing.assert_equal(load_file(resolve_weights(name)), create_random_vgg(11))


def test_load_backbone_uses_the_hub_cache_without_requests(hub, tmp_path):
    snapshot = tmp_path / "hub" / "models--timm--vgg16.tv_in1k" / "snapshots" / REVISION
    snapshot.mkdir(parents=True)
    (snapshot / "model.safetensors").write_bytes(hub.content)
    assert len(load_backbone().layers) == 13
    assert not hub.requests


def test_load_backbone_suggests_remedies_when_the_download_fails(hub, tmp_path):
    hub.is_available = False
    with pytest.raises(PanocliError, match=r"(?s)403.*model\.safetensors.*--weights.*pixels"):
        load_backbone()
    assert not list_cached_files(tmp_path)


def test_load_backbone_rejects_invalid_paths_without_requests(hub, tmp_path):
    for name in ("models/gone.safetensors", "secret-project/vgg16", "a/b/c"):
        with pytest.raises(InputError, match=f"{name}: no such file.*hf:OWNER/NAME"):
            load_backbone(name)
    (invalid_file := tmp_path / "junk.safetensors").write_text("not tensors at all")
    with pytest.raises(InputError, match=r"junk\.safetensors: cannot be used as VGG weights"):
        load_backbone(invalid_file)
    assert not hub.requests


@requires_pretrained_weights
@pytest.mark.parametrize("method", ["auto", "paper"])
def test_pretrained_weights_find_a_deformed_face(method):
    image = data.astronaut()[:300, 100:400]
    warped = cv2.warpAffine(image, cv2.getRotationMatrix2D((125, 120), 12, 1.1), (300, 300))
    template = (255 * (warped[70:170, 80:170] / 255) ** 1.5).astype(np.uint8)
    [best] = match_template(image, template, method=method, top=1)
    np.testing.assert_allclose(get_box(best), (80, 70, 90, 100), atol=10)
    if method == "auto":
        assert best.score >= 0.5
        assert match_template(data.coffee(), template) == []


@requires_pretrained_weights
def test_pretrained_weights_find_a_symbol_with_thicker_strokes():
    image = draw_schematic()
    expected_box = paste_patch(
        image, cv2.erode(apply_pose(draw_symbol(), 1.5, 90), np.ones((2, 2))), 150, 40
    )
    [match] = match_template(image, draw_symbol(), scales=(0.5, 2), angles=(0, 90))
    np.testing.assert_allclose(get_box(match), expected_box, atol=2)
