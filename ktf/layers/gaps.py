"""What a model may know of time.

A timestamp often marks when an answer was submitted, so the gap before it includes how long the student took, which
gives away the result. A model may use that gap only through `coarse`. Gaps between earlier answers may be exact.
"""

import tensorflow as tf

SAME_SITTING = 1800  # seconds


def coarse(gap: tf.Tensor) -> tf.Tensor:
    """0 for a gap that is unknown or under 30 minutes; others are rounded down to 30 minutes times a power of 2."""
    doublings = tf.floor(tf.experimental.numpy.log2(tf.maximum(gap / SAME_SITTING, 1)))
    return tf.where(gap >= SAME_SITTING, SAME_SITTING * 2**doublings, 0)
