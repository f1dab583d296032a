"""Suppression against boxes whose overlaps are known."""

import numpy as np

from gluonish._kernels.images.suppression import suppress


def test_of_a_row_of_boxes_every_other_survives(processor):
    # Each overlaps the next by a third, and the one after that not at all.
    boxes = np.float32([[i, 0, i + 2, 1] for i in range(45)])

    def survivors(*arguments):
        kept, found = suppress(boxes, *arguments)
        return kept[:found].tolist()

    assert survivors(None, 45, 0.3) == list(range(0, 45, 2))
    assert survivors(None, 45, 0.4) == survivors(np.arange(45) % 2, 45, 0.3) == list(range(45))
    assert survivors(None, 5, 0.3) == survivors(None, 45, 0.3, 3) == [0, 2, 4]
    assert survivors(None, 0, 0.3) == []
