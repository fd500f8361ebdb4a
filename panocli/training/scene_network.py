"""Define the scene network and its contrastive loss. Requires torch.

The modules' attribute names are keys in training checkpoints, and so cannot change.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from panocli.cues.scene.layout import (
    CHANNEL_COUNT,
    COLUMN_COUNT,
    COLUMN_DIM,
    INPUT_SHAPE,
    LOCATION_DIM,
    WARPS,
    split_outputs,
)

_MASKED_SCORE = -1e4  # adds nothing to a log-sum-exp


def create_conv_block(
    in_channels: int, out_channels: int, kernel_size: int, stride: int | tuple[int, int] = 1
) -> nn.Sequential:
    """Create a convolution followed by batch normalization and a ReLU."""
    padding = 1 if kernel_size == 3 else 0
    convolution = nn.Conv2d(in_channels, out_channels, kernel_size, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True))


class SceneNetwork(nn.Module):
    """An encoder of an image's location, its columns, and the column expected beyond each side."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            create_conv_block(INPUT_SHAPE[0], 40, 4, 4),
            create_conv_block(40, 48, 3, (1, 2)),
            create_conv_block(48, 48, 3),
        )
        self.coarse = nn.Sequential(create_conv_block(48, 64, 3, 2), create_conv_block(64, 64, 3))
        self.mixed = create_conv_block(48 + 64, 96, 1)
        self.columns = nn.Conv2d(96, CHANNEL_COUNT, 1)
        self.left, self.right = (
            nn.Sequential(create_conv_block(96, 96, 1), nn.Conv2d(96, CHANNEL_COUNT, 1))
            for _ in range(2)
        )
        self.place = nn.Sequential(
            nn.Flatten(),
            nn.Dropout(0.1),
            nn.Linear(96 * 4, LOCATION_DIM, bias=False),
            nn.BatchNorm1d(LOCATION_DIM),
        )
        self.log_lengths = nn.Parameter(torch.tensor([1.1, 1.3]))

    def forward(self, planes: Tensor) -> Tensor:
        """Map (n, *INPUT_SHAPE) `planes` to the layout of `pack_outputs`."""
        fine = self.fine(planes)
        coarse = functional.interpolate(self.coarse(fine), scale_factor=2.0)
        mixed = self.mixed(torch.cat([fine, coarse], 1))
        location = self.place(functional.avg_pool2d(mixed, (4, COLUMN_COUNT)))
        columns = [self.left(mixed[..., :1]), self.right(mixed[..., -1:]), self.columns(mixed)]
        return pack_outputs(location, columns, self.log_lengths)


def pack_outputs(location: Tensor, columns: list[Tensor], log_norms: Tensor) -> Tensor:
    """Scale each embedding to its learned L2 norm, and concatenate them for `split_outputs`.

    `location` is (n, LOCATION_DIM), and each of `columns` is (n, CHANNEL_COUNT, ROW_COUNT, width).
    """
    stacked = torch.cat(columns, 3).permute(0, 3, 2, 1).reshape(-1, 2 + COLUMN_COUNT, COLUMN_DIM)
    norms = log_norms.exp()
    embeddings = (
        _scale_to_norm(location.float(), norms[0]),
        _scale_to_norm(stacked.float(), norms[1]).flatten(1),
    )
    return torch.cat(embeddings, 1)


def _scale_to_norm(vectors: Tensor, norm: Tensor) -> Tensor:
    return vectors * (norm / ((vectors * vectors).sum(-1, keepdim=True) + 1e-6).sqrt())


def compute_scene_loss(outputs: Tensor, view_count: int) -> Tensor:
    """Compute the loss of retrieving each view's right neighbour from the whole batch.

    `outputs` are of consecutive sweeps of `view_count` views, each from a different location.
    """
    image_count = len(outputs)
    locations, edges, columns = split_outputs(outputs, torch.from_numpy(WARPS))
    alignments = edges.flatten(0, 1) @ columns.flatten(0, 1).T
    alignments = alignments.reshape(image_count, 2, -1, image_count, COLUMN_COUNT)
    edge_scores = alignments.logsumexp((2, 4))
    join_scores = edge_scores[:, 1] + edge_scores[:, 0].T  # the row's image is on the left
    similarities = locations @ locations.T

    indices = torch.arange(image_count)
    is_same_sweep = indices[:, None] // view_count == indices // view_count
    is_same_view = indices[:, None] == indices
    is_next_view = is_same_sweep & (indices[:, None] + 1 == indices)
    is_later_view = is_same_sweep & (indices[:, None] < indices)  # may overlap, so no negative
    return (
        compute_contrastive_loss(join_scores + similarities, is_next_view, ~is_same_sweep)
        + 0.5 * compute_contrastive_loss(join_scores, is_next_view, ~(is_same_view | is_later_view))
        + 0.5
        * compute_contrastive_loss(similarities, is_same_sweep & ~is_same_view, ~is_same_sweep)
    )


def compute_contrastive_loss(scores: Tensor, is_positive: Tensor, is_negative: Tensor) -> Tensor:
    """Compute the InfoNCE loss of each positive against the negatives of its row, and its column.

    All three arguments have shape (n, n).
    """
    rows, columns = is_positive.nonzero(as_tuple=True)
    negative_scores = scores.masked_fill(~is_negative, _MASKED_SCORE)
    log_negative_sums = torch.stack(
        [negative_scores.logsumexp(1)[rows], negative_scores.logsumexp(0)[columns]]
    )
    return functional.softplus(log_negative_sums - scores[rows, columns]).mean()
