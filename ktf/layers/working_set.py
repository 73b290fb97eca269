"""Scanning over a large table of each student's, of which a batch touches little."""

from collections.abc import Callable

import tensorflow as tf


def working_set(
    table: tf.Tensor, students: tf.Tensor, keys: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
    """Copy out the entries `table[students, keys]`, so that each step of a scan updates only that copy.

    Returns the copy [U, ...], each key's place in it, and a function that puts an updated copy back. A table that is
    declared with no rows stands for zeros.
    """
    cells, index = tf.unique(tf.reshape(tf.cast(students, tf.int64) * table.shape[1] + tf.cast(keys, tf.int64), (-1,)))
    flat = tf.reshape(table, (-1, *table.shape[2:]))

    def put_back(entries: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.tensor_scatter_nd_update(flat, cells[:, None], entries), (-1, *table.shape[1:]))

    held = tf.zeros((tf.size(cells), *table.shape[2:]), table.dtype) if table.shape[0] == 0 else tf.gather(flat, cells)
    return held, tf.ensure_shape(tf.reshape(index, tf.shape(keys)), keys.shape), put_back
