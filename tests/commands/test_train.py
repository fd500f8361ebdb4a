import sys

import cv2
import numpy as np
import pytest

from panocli import InputError, distances, load_config
from panocli.commands.train import train
from panocli.cues.gap import GapSettings, head, layout
from panocli.cues.pyramid import ImagePyramid
from panocli.networks.graph import Network
from panocli.training.checkpoints import Checkpoint
from tests.helpers import load_sample_series, run_panocli
lazy from panocli.training.gap_network import PairScores
lazy from panocli.training.gap_training import GapTrainer
lazy from panocli.training.scene_training import SceneTrainer


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.usefixtures("torch")
@pytest.mark.parametrize("cue_name", ["scene", "gap"])
def test_train_resumes_to_the_same_network(panoramas, tmp_path, monkeypatch, cue_name):
    uninterrupted = tmp_path / "uninterrupted"
    resumed = tmp_path / "resumed"
    run_panocli("train", panoramas, "--out", uninterrupted, "--cue", cue_name, "--steps", 5)
    save_checkpoint = Checkpoint.save
    save_count = 0

    def interrupt_after_second_save(checkpoint, state):
        nonlocal save_count
        save_checkpoint(checkpoint, state)
        save_count += 1
        if save_count == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr("panocli.commands.train.CHECKPOINT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(Checkpoint, "save", interrupt_after_second_save)
    with pytest.raises(KeyboardInterrupt):
        train(panoramas, resumed, cue_name, step_count=5, seed=0)
    with pytest.raises(InputError, match=r"resumed\.checkpoint: .*other panoramas or options"):
        train(panoramas, resumed, cue_name, step_count=5, seed=1)
    train(panoramas, resumed, cue_name, step_count=5, seed=0)
    assert save_count == 5
    assert resumed.read_bytes() == uninterrupted.read_bytes()
    assert sorted(tmp_path.iterdir()) == [resumed, uninterrupted]

    images = load_sample_series(1)
    config = load_config(None, {f"{cue_name}.weights": uninterrupted})
    trained_distances = distances(images, cue_name, config=config)
    assert np.isfinite(trained_distances).all()
    assert not np.array_equal(trained_distances, distances(images, cue_name))


def test_train_reports_missing_torch_before_training(panoramas, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match="train needs torch"):
        train(panoramas, tmp_path / "scene.onnx", "scene", step_count=10**9, seed=0)


def test_exported_scene_network_matches_torch(torch):
    torch.manual_seed(0)
    trainer = SceneTrainer(None, 0)
    planes = torch.randn(1, 5, 64, 64)
    exported_network = Network(trainer.export_network())
    expected = trainer.model(planes).detach().numpy()
    assert np.allclose(exported_network(planes.numpy()), expected, atol=1e-4)


def test_gap_cue_matches_the_training_logits(torch, tmp_path):
    torch.manual_seed(0)
    trainer = GapTrainer(None, 0)
    network, pair_head = trainer.model
    torch.nn.init.normal_(pair_head.out[2].weight)
    (tmp_path / "gap.zip").write_bytes(trainer.export_network())
    images = [ImagePyramid(rgb) for rgb in load_sample_series(1)[:2]]
    planes = layout.create_network_inputs([cv2.resize(image.half, (128, 128)) for image in images])
    scores = PairScores(network(torch.from_numpy(planes)), use_bfloat16=False)
    logits = scores.compute_logits(pair_head, torch.tensor([0, 1]), torch.tensor([1, 0]))
    forward_logit, backward_logit = logits.tolist()

    settings = GapSettings(weights=tmp_path / "gap.zip")
    descriptors = [head.describe_image(image, settings) for image in images]
    _, _, logit, _, _, left_right_margin = head.compare_pair(*descriptors, settings)
    assert logit == pytest.approx(max(forward_logit, backward_logit), abs=1e-3)
    assert left_right_margin == pytest.approx(forward_logit - backward_logit, abs=1e-3)
