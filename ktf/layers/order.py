"""Which answers may inform which predictions.

A row of a batch is padding, then the real answers (`mask`), then perhaps questions that have no answer. Each of these
functions lets a place see only the real answers before it, so trailing questions never see one another.
"""

import tensorflow as tf


def positions(mask: tf.Tensor) -> tf.Tensor:
    """The number of real answers before each place. Counted from the padded edge, it would tell how many follow."""
    return tf.cumsum(tf.cast(mask, tf.int32), axis=1, exclusive=True)


def earlier(mask: tf.Tensor) -> tf.Tensor:
    """[B, T, T]: whether place j holds a real answer that comes before place i."""
    place = tf.range(tf.shape(mask)[1])
    return mask[:, None, :] & (place[None, :] < place[:, None])


def previous(values: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """For each place, `values` [B, T, D] at the latest real answer before it, or zeros if there is none."""
    rows, length = tf.shape(mask)[0], tf.shape(mask)[1]
    seen = positions(mask)
    first = tf.argmax(tf.cast(mask, tf.int32), axis=1, output_type=tf.int32) + tf.range(rows) * length
    flat = tf.pad(tf.reshape(values, (-1, values.shape[-1])), ((1, 0), (0, 0)))
    return tf.gather(flat, tf.where(seen > 0, first[:, None] + seen, 0))


def one_step_later(weights: tf.Tensor) -> tf.Tensor:
    """Attention [B, heads, T, T] that each answer pays to earlier ones, as it reaches the next prediction."""
    return tf.pad(weights, ((0, 0), (0, 0), (1, 0), (0, 0)))[:, :, :-1]


def repeats(values: tf.Tensor) -> tf.Tensor:
    """Marks each value that equals an earlier one along the last axis."""
    count = tf.shape(values)[-1]
    return tf.reduce_any(
        (values[..., None] == values[..., None, :]) & tf.sequence_mask(tf.range(count), count), axis=-1
    )
