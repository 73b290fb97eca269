"""Item embeddings learned before a model is trained."""

import numpy as np

from ktf.models import Config
from ktf.training.fitting import Prepare


def starting_point(config: Config) -> tuple[Prepare | None, np.ndarray]:
    """What gives a new model its pre-trained weights, and the hashes of the students whom they were learned from."""
    return None, np.zeros(0, np.uint64)
