"""Test the visualization of HOG histograms."""

import numpy as np
import pytest

from panocli.hog.drawing import draw_hog


@pytest.mark.parametrize("signed", [True, False])
def test_draw_hog_draws_lines_only_along_the_edge(signed):
    y, x = np.mgrid[:80, :80]
    drawing = draw_hog(np.uint8(np.clip(2 * x + y - 100, 0, 20)), unit=20, signed=signed)
    assert drawing.shape == (80, 80)
    assert not drawing[:20, :20].any()
    glyph = drawing[40:60, 20:40]
    rows, columns = np.nonzero(glyph > 0.7 * glyph.max())
    assert np.polyfit(rows, columns, 1)[0] == pytest.approx(-0.5, abs=0.3)


def test_draw_hog_enlarges_small_units_and_leaves_constant_image_black():
    drawing = draw_hog(np.full((20, 24), 9, np.uint8), unit=4)
    assert drawing.shape == (80, 96)
    assert not drawing.any()
