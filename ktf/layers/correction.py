"""The network that corrects an item response model's logit."""

from typing import Any

import keras
import tensorflow as tf

from ktf.data.pipeline import Batch
from ktf.data.vocabulary import PADDING, UNKNOWN, Vocabulary
from ktf.layers.dense import Dense
from ktf.layers.dropout import Dropout
from ktf.layers.exercise_embedding import ExerciseEmbedding
from ktf.layers.lstm import LSTM


class Correction(keras.layers.Layer):
    """With e a question's embedding, x its `context` and o its `outcome` (see HistoryFeatures), and q = [e, x]:

        h_t   = LSTM(h_{t-1}, [e, e · surprise, x, o])
        logit = expected + x · v + w · relu(h_{t-1} A + [q, h_{t-1} * (q P)] B)

    v and w start at zero, so an untrained network leaves the expected logit as it is. The embedding is the skills'
    mean, plus the item's own where the item is common. Each of `item_tables` serves one variant of the items.
    """

    def __init__(self, vocabulary: Vocabulary, size: int, item_tables: int, dropout: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        width = max(1, size // 2)
        self.skills = ExerciseEmbedding(vocabulary, width, spread=0.1)
        self.items = [ExerciseEmbedding(vocabulary, width, "item", spread=0.02) for _ in range(item_tables)]
        self.lstm = LSTM(size)
        self.dropout, self.embedding_dropout = Dropout(dropout), Dropout(dropout / 2)
        self.probe = Dense(size)
        self.from_state, self.from_question = Dense(2 * size, use_bias=False), Dense(2 * size)
        self.readout, self.linear = Dense(1, kernel_initializer="zeros"), Dense(1, kernel_initializer="zeros")
        self.built = True

    def call(self, batch: Batch, state: tuple[tf.Tensor, tf.Tensor], training: bool = False) -> tuple[tf.Tensor, Any]:
        """The logits of some answers, and the LSTM's state after them."""
        vectors, outcome = self._embed(batch, training), batch["outcome"]
        inputs = tf.concat([vectors, vectors * outcome[..., :1], batch["context"], outcome], axis=-1)
        before, after = self.lstm(inputs, real=batch["mask"], state=state, training=training)
        return self._logits(before, vectors, batch, training), after

    def read(self, questions: Batch, hidden: tf.Tensor) -> tf.Tensor:
        return self._logits(tf.expand_dims(hidden, 1), self._embed(questions), questions)

    def _embed(self, batch: Batch, training: bool = False) -> tf.Tensor:
        _, is_common, variant = tf.unstack(batch["estimate"], axis=-1)
        item = tf.where(batch["mask"] & (is_common == 0), UNKNOWN, batch["item"])
        own = [table({**batch, "item": tf.where(variant == n, item, PADDING)}) for n, table in enumerate(self.items)]
        return self.embedding_dropout(tf.add_n([self.skills(batch), *own]), training=training)

    def _logits(self, hidden: tf.Tensor, vectors: tf.Tensor, batch: Batch, training: bool = False) -> tf.Tensor:
        hidden, question = self.dropout(hidden, training=training), tf.concat([vectors, batch["context"]], axis=-1)
        mixed = self.from_state(hidden) + self.from_question(
            tf.concat([question, hidden * self.probe(question)], axis=-1)
        )
        change = self.readout(self.dropout(tf.nn.relu(mixed), training=training)) + self.linear(batch["context"])
        return batch["estimate"][..., 0] + tf.squeeze(change, -1)
