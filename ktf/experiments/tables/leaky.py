"""Known leaks, on purpose. Nothing here is registered, and no figure from it says how good a model is."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from ktf.data.sequences import student_offsets
from ktf.data.splits import Split
from ktf.data.vocabulary import Vocabulary
from ktf.layers.normalization import EPSILON
from ktf.layers.tcn_block import TCNBlock
from ktf.models.atckt import ATCKT

PADDING_ID = "(padding)"


class BlockNormedOverTime(TCNBlock):
    """Its mean and variance cover a student's whole window, later answers included."""

    def call(self, inputs: tf.Tensor, real: tf.Tensor, training: bool = False) -> tf.Tensor:
        values, used = self.convolution(inputs, real=real), tf.cast(real, tf.float32)[..., None]
        count = tf.maximum(tf.reduce_sum(used, axis=1, keepdims=True), 1) * self.size

        def mean(of: tf.Tensor) -> tf.Tensor:
            return tf.reduce_sum(of * used, axis=(1, 2), keepdims=True) / count

        if not self.norm.built:
            self.norm.build(values.shape)
        centred = values - mean(values)
        normed = centred * tf.math.rsqrt(mean(tf.square(centred)) + EPSILON) * self.norm.scale + self.norm.offset
        return self.skip(inputs) + self.dropout(tf.nn.relu(normed), training=training)


class NormedOverTime(ATCKT):
    def __init__(self, config: ATCKT.Config, vocabulary: Vocabulary) -> None:
        super().__init__(config, vocabulary)
        self.blocks = [
            BlockNormedOverTime(config.size, config.taps, block.convolution.dilation, config.dropout)
            for block in self.blocks
        ]


def with_padding_as_answers(split: Split, window: int) -> Split:
    """Fill each history on the left to whole windows, with wrong answers to an item of its own."""
    offsets = student_offsets(split.log)
    copies = np.ones(len(split.log), int)
    copies[offsets[:-1]] += -np.diff(offsets) % window
    rows = np.repeat(np.arange(len(copies)), copies)
    added = np.append(rows[1:] == rows[:-1], False)
    log = split.log.iloc[rows].reset_index(drop=True)
    skills = pa.chunked_array([_skills(split), pa.array([[PADDING_ID]])])
    log["skills"] = pd.arrays.ArrowExtensionArray(skills.take(np.where(added, len(copies), rows)))
    log.loc[added, ["item", "correct"]] = PADDING_ID, 0
    return Split(log, split.role[rows], f"{split.description}; padding counts as answers")


def with_a_row_for_each_skill(split: Split) -> Split:
    """Repeat an answer for each of its skills, as the ASSISTments 2009 file does."""
    skills = _skills(split)
    counts = pc.list_value_length(skills).to_numpy()
    rows = np.repeat(np.arange(len(counts)), np.maximum(counts, 1))
    log = split.log.iloc[rows].reset_index(drop=True)
    single = pa.ListArray.from_arrays(np.append(0, np.cumsum(counts[rows] > 0)), pc.list_flatten(skills))
    log["skills"] = pd.arrays.ArrowExtensionArray(single)
    return Split(log, split.role[rows], f"{split.description}; a row for each skill")


def _skills(split: Split) -> pa.ListArray:
    return pa.table(split.log[["skills"]])["skills"].combine_chunks()
