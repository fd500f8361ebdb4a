from collections.abc import Sequence

import pytest

from panocli.images.arrays import to_image_sequence


class UndecodedImages(Sequence):
    def __len__(self):
        return 3

    def __getitem__(self, index):
        pytest.fail(f"image {index} was decoded")


def test_to_image_sequence_does_not_decode_a_lazy_sequence():
    assert len(to_image_sequence(UndecodedImages())) == 3
