"""The memory of a key-value network: read, then erase and add."""

from typing import Any

import tensorflow as tf


def read_and_write(
    memory: tf.Tensor, address: tf.Tensor, erase: tf.Tensor, add: tf.Tensor, training: bool = False
) -> tuple[tf.Tensor, tf.Tensor]:
    """r_t = w_t M, and then M ← M * (1 - w_tᵀ e_t) + w_tᵀ a_t.

    Takes M [B, slots, D], w [B, T, slots], and e and a [B, T, D]. Returns r [B, T, D] and the last M. A step whose w is
    zero changes nothing.
    """
    steps = [tf.transpose(part, (1, 0, 2))[:, :, None] for part in (address, erase, add)]
    reads, memory = (_trainable_scan if training else _scan)(memory, *steps)[:2]
    return tf.transpose(reads[:, :, 0], (1, 0, 2)), memory


def _scan(memory: tf.Tensor, address: tf.Tensor, erase: tf.Tensor, add: tf.Tensor, keep: bool = False) -> Any:
    length = tf.shape(address)[0]

    def step(t: tf.Tensor, memory: tf.Tensor, tapes: list[tf.TensorArray]) -> tuple[Any, ...]:
        w = address[t]
        tapes = [tape.write(t, value) for tape, value in zip(tapes, (w @ memory, memory), strict=False)]
        after = memory + tf.transpose(w, (0, 2, 1)) * (add[t] - memory * erase[t])
        return t + 1, tf.ensure_shape(after, memory.shape), tapes

    tapes = [tf.TensorArray(tf.float32, length) for _ in range(1 + keep)]
    _, memory, tapes = tf.while_loop(lambda t, *_: t < length, step, (0, memory, tapes))
    return tf.ensure_shape(tapes[0].stack(), erase.shape), memory, tapes[-1]


@tf.custom_gradient
def _trainable_scan(memory: tf.Tensor, address: tf.Tensor, erase: tf.Tensor, add: tf.Tensor) -> Any:
    """Keeps one memory for each step, and turns every sum over it into a matrix product."""
    reads, last, memories = _scan(memory, address, erase, add, keep=True)

    def backward(d_reads: tf.Tensor, d_last: tf.Tensor) -> tuple[tf.Tensor, ...]:
        d_reads, length = tf.convert_to_tensor(d_reads), tf.shape(address)[0]

        def step(t: tf.Tensor, d_memory: tf.Tensor, tapes: list[tf.TensorArray]) -> tuple[Any, ...]:
            w, e, d_read, before = address[t], erase[t], d_reads[t], memories.read(t)
            both = d_memory * before
            pairs = ((add[t], d_memory), (-e, both), (d_read, before))
            d_w = tf.add_n([tf.matmul(row, matrix, transpose_b=True) for row, matrix in pairs])
            tapes = [tape.write(t, value) for tape, value in zip(tapes, (d_w, -(w @ both), w @ d_memory), strict=True)]
            d_memory += tf.transpose(w, (0, 2, 1)) * (d_read - d_memory * e)
            return t - 1, tf.ensure_shape(d_memory, memory.shape), tapes

        start = (
            length - 1,
            tf.ensure_shape(d_last, memory.shape),
            [tf.TensorArray(tf.float32, length) for _ in range(3)],
        )
        _, d_memory, tapes = tf.while_loop(lambda t, *_: t >= 0, step, start)
        return d_memory, *(tape.stack() for tape in tapes)

    return (reads, last), backward
