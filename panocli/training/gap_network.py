"""Define the gap network, its pair head and their loss. Requires torch.

The modules' attribute names are keys in training checkpoints, and so cannot change.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from panocli.cues.gap import layout
from panocli.cues.gap.layout import EDGE_CHANNEL_COUNT, HEAD_SHAPES
from panocli.cues.scene.layout import (
    CHANNEL_COUNT,
    COLUMN_COUNT,
    LOCATION_DIM,
    ROW_COUNT,
    WARPS,
    split_outputs,
)
from panocli.training.scene_network import compute_contrastive_loss, create_conv_block, pack_outputs

_HARD_NEGATIVE_COUNT = 3  # for each image of a positive pair
_NEGATIVE_WEIGHT = 2  # in the head's loss, relative to the positives


class ResidualBlock(nn.Module):
    """Two 3x3 convolutions with a skip connection."""

    def __init__(self, channel_count: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            create_conv_block(channel_count, channel_count, 3),
            create_conv_block(channel_count, channel_count, 3)[:2],  # without the ReLU
        )
        nn.init.constant_(self.branch[1][1].weight, 0.3)

    def forward(self, feature_maps: Tensor) -> Tensor:
        return functional.relu(feature_maps + self.branch(feature_maps), inplace=True)


class GapNetwork(nn.Module):
    """A deeper scene network, whose edge branches also receive the mean of each row."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            create_conv_block(layout.INPUT_SHAPE[0], 32, 4, 4),
            create_conv_block(32, 64, 3, 2),
            create_conv_block(64, 64, 3),
            create_conv_block(64, 96, 3, (1, 2)),
            ResidualBlock(96),
        )
        self.coarse = nn.Sequential(create_conv_block(96, 128, 3, 2), ResidualBlock(128))
        self.mixed = create_conv_block(96 + 128, 128, 1)
        self.columns = nn.Conv2d(128, CHANNEL_COUNT, 1)
        self.left, self.right = (
            nn.Sequential(
                create_conv_block(256, 192, 1),
                nn.Conv2d(192, CHANNEL_COUNT + EDGE_CHANNEL_COUNT, 1),
            )
            for _ in range(2)
        )
        self.place = nn.Sequential(
            nn.Flatten(),
            nn.Dropout(0.1),
            nn.Linear(128 * 4, LOCATION_DIM, bias=False),
            nn.BatchNorm1d(LOCATION_DIM),
        )
        self.log_lengths = nn.Parameter(torch.tensor([1.0, 1.2]))

    def forward(self, planes: Tensor) -> Tensor:
        """Map (n, *INPUT_SHAPE) `planes` to the scene outputs, followed by the edge features."""
        fine = self.fine(planes)
        coarse = functional.interpolate(self.coarse(fine), scale_factor=2.0)
        mixed = self.mixed(torch.cat([fine, coarse], 1))
        row_means = functional.avg_pool2d(mixed, (1, COLUMN_COUNT))
        location = self.place(functional.avg_pool2d(row_means, (4, 1)))
        # Slicing `mixed` is slower than strided pooling, as it loses the channels-last layout.
        outer_columns = functional.avg_pool2d(mixed, 1, (1, COLUMN_COUNT - 1))
        left = self.left(torch.cat([outer_columns[..., :1], row_means], 1))
        right = self.right(torch.cat([outer_columns[..., 1:], row_means], 1))
        columns = [left[:, :CHANNEL_COUNT], right[:, :CHANNEL_COUNT], self.columns(mixed)]
        scene_outputs = pack_outputs(location, columns, self.log_lengths)
        edge_features = [side[:, CHANNEL_COUNT:].flatten(1).float() for side in (left, right)]
        return torch.cat([scene_outputs, *edge_features], 1)


class PairHead(nn.Module):
    """A correction to a pair's score, from two vertical convolutions over both facing edges."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.Sequential(
            nn.Conv2d(HEAD_SHAPES["edges"][0], 64, (5, 1), 1, (2, 0)),
            nn.ReLU(),
            nn.Conv2d(64, 64, (4, 1), (2, 1), (1, 0)),
            nn.ReLU(),
            nn.Flatten(),
        )
        self.out = nn.Sequential(
            nn.Linear(64 * ROW_COUNT // 2 + HEAD_SHAPES["summary"][0], 128),
            nn.ReLU(),
            nn.Linear(128, 1),
        )
        nn.init.zeros_(self.out[2].weight)

    def forward(self, edges: Tensor, summary: Tensor) -> Tensor:
        """Map a batch of the inputs in `HEAD_SHAPES` to (n, 1) corrections."""
        return self.out(torch.cat([self.down(edges), summary], 1))


class PairScores:
    """The (n, n) scores of all pairs in a batch, with the row's image left of the column's."""

    def __init__(self, outputs: Tensor, use_bfloat16: bool) -> None:
        """Score the network's `outputs`. `use_bfloat16` applies to the expensive operations."""
        image_count = len(outputs)
        dtype = torch.bfloat16 if use_bfloat16 else torch.float32
        self._outputs = outputs
        self._use_bfloat16 = use_bfloat16
        self._locations, edges, columns = split_outputs(
            outputs[:, : layout.SCENE_OUTPUT_SIZE], torch.from_numpy(WARPS)
        )
        alignments = edges.flatten(0, 1).to(dtype) @ columns.flatten(0, 1).T.to(dtype)
        odds = alignments.exp().reshape(image_count, 2, -1, image_count, COLUMN_COUNT)
        odds = odds.sum(2).float()  # over the warps
        self._edge_match_odds = torch.cat([odds[:, 1], odds[:, 0].transpose(0, 1)], 2)
        odds_by_edge = self._edge_match_odds.reshape(image_count, image_count, 2, COLUMN_COUNT)
        self.join_scores = odds_by_edge.sum(3).log().sum(2)
        self.similarities = self._locations @ self._locations.T

    def compute_logits(self, head: PairHead, left_indices: Tensor, right_indices: Tensor) -> Tensor:
        """Return the logits that `right_indices` are the right neighbours of `left_indices`."""
        pairs = left_indices, right_indices
        edge_features = layout.get_edge_features(self._outputs)
        left = edge_features[:, 1].index_select(0, left_indices)
        right = edge_features[:, 0].index_select(0, right_indices)
        location_products = self._locations[left_indices] * self._locations[right_indices]
        summary = torch.cat(
            [
                location_products * layout.LOCATION_GAIN,
                self._edge_match_odds[pairs].log() * layout.EDGE_MATCH_GAIN,
            ],
            1,
        )
        with torch.autocast("cpu", torch.bfloat16, self._use_bfloat16):
            corrections = head(torch.cat([left, right, left * right], 1), summary)
        scores = self.join_scores[pairs] + self.similarities[pairs]
        return scores + corrections[:, 0].float() - layout.SCORE_OFFSET


def compute_gap_loss(scores: PairScores, head: PairHead, view_count: int) -> Tensor:
    """Compute the encoder's contrastive loss plus the head's binary cross-entropy.

    The batch holds consecutive sweeps of `view_count` views, each from a different location. The
    head separates each pair of neighbours from its hardest negatives and one random negative.
    """
    image_count = len(scores.join_scores)
    indices = torch.arange(image_count)
    is_same_sweep = indices[:, None] // view_count == indices // view_count
    is_other_view = is_same_sweep & (indices[:, None] != indices)
    is_next_view = is_same_sweep & (indices[:, None] + 1 == indices)
    is_join_negative = ~is_same_sweep | is_next_view.T
    total_scores = scores.join_scores + scores.similarities
    encoder_loss = (
        compute_contrastive_loss(total_scores, is_next_view, ~is_same_sweep)
        + 0.5 * compute_contrastive_loss(scores.join_scores, is_next_view, is_join_negative)
        + 0.5 * compute_contrastive_loss(scores.similarities, is_other_view, ~is_same_sweep)
    )

    left, right = is_next_view.nonzero(as_tuple=True)
    negative_scores = total_scores.detach().masked_fill(is_same_sweep, -torch.inf)
    hard_right = negative_scores[left].topk(_HARD_NEGATIVE_COUNT).indices.flatten()
    hard_left = negative_scores.T[right].topk(_HARD_NEGATIVE_COUNT).indices.flatten()
    sweep_offsets = torch.randint(1, image_count // view_count, right.shape)
    random_right = (right + view_count * sweep_offsets) % image_count
    logits = scores.compute_logits(
        head,
        torch.cat([left, left.repeat_interleave(_HARD_NEGATIVE_COUNT), hard_left, left]),
        torch.cat([right, hard_right, right.repeat_interleave(_HARD_NEGATIVE_COUNT), random_right]),
    )
    positive_losses = functional.softplus(-logits[: len(left)])
    negative_losses = functional.softplus(logits[len(left) :])
    return encoder_loss + (positive_losses.mean() + _NEGATIVE_WEIGHT * negative_losses.mean())
