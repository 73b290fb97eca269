"""The base of layers that keep running statistics of a student's whole history."""

import keras
import numpy as np
import tensorflow as tf

from ktf.data.pipeline import Batch
from ktf.data.sequences import Sequences

State = dict[str, tf.Tensor]  # everything kept about some students; each tensor's first axis is the student


class Features(keras.layers.Layer):
    """Adds the entries in `names` to a batch, each [B, T, ...] and computed from earlier answers only.

    Features have no trainable weights. For training they are computed once, over whole histories, and kept in half
    precision, so keep their values small. The batch then also has `fold` [B, T], the student's group from 1 to `FOLDS`, so that a statistic fitted on the training students can
    leave that group out.
    """

    FOLDS = 10
    names: tuple[str, ...]

    @classmethod
    def fold_of_students(cls, training: Sequences) -> np.ndarray:
        return (np.cumsum(training.lengths > 0) % cls.FOLDS + 1).astype(np.int32)

    def start(self, rows: tf.Tensor) -> State:
        """The state of students who have answered nothing."""
        raise NotImplementedError

    def scan(self, state: State | None, batch: Batch) -> tuple[Batch, State]:
        """The features of each answer, and the state after the last. `None` starts afresh and returns no state."""
        raise NotImplementedError

    def describe(self, state: State, questions: Batch) -> Batch:
        """The features that each question would have if it came next."""
        raise NotImplementedError
