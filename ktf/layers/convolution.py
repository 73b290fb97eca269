"""A causal convolution over time."""

from typing import Any

import keras
import tensorflow as tf

from ktf.layers.dense import Dense


class CausalConvolution(keras.layers.Layer):
    """y_t = b + Σ_k x_{t - k·dilation} W_k for k below `taps`, from [B, T, D] to [B, T, units].

    Places where `real` [B, T] is not set count as zeros, whatever an earlier layer's bias left there.

    >>> tuple(CausalConvolution(4, taps=3, dilation=2)(tf.ones((1, 5, 2)), real=tf.fill((1, 5), True)).shape)
    (1, 5, 4)
    """

    def __init__(self, units: int, taps: int, dilation: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.taps, self.dilation = taps, dilation
        self.dense = Dense(units)
        self.built = True

    def call(self, inputs: tf.Tensor, real: tf.Tensor) -> tf.Tensor:
        rows, length, width = tf.shape(real)[0], tf.shape(real)[1], inputs.shape[-1]
        reach = (self.taps - 1) * self.dilation
        place = tf.reshape(tf.range(1, rows * length + 1), (rows, length))
        place = tf.pad(tf.where(real, place, 0), ((0, 0), (reach, 0)))
        tapped = tf.stack([place[:, start : start + length] for start in range(reach, -1, -self.dilation)], axis=-1)
        patches = tf.gather(tf.pad(tf.reshape(inputs, (-1, width)), ((1, 0), (0, 0))), tapped)
        return self.dense(tf.reshape(patches, (rows, length, self.taps * width)))
