import numpy as np
import pytest

import convlet


@pytest.fixture(scope="session")
def digits():
    """600 images as (N, 28, 28) bytes, and their labels."""
    data = convlet.Dataset.open("digits", quiet=True)
    places = np.random.default_rng(0).permutation(data.splits["train"])[:600]
    return (data.images()[places, ..., 0] * 255).round().astype(np.uint8), data.labels()[places]
