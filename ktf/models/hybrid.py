"""ktf's own model: an LSTM over difficulties, counts and running abilities."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ktf.data.pipeline import Batch
from ktf.data.sequences import Sequences
from ktf.data.vocabulary import UNKNOWN, Vocabulary
from ktf.layers.dense import Dense
from ktf.layers.dropout import Dropout
from ktf.layers.exercise_embedding import ExerciseEmbedding
from ktf.layers.features import State
from ktf.layers.history_features import HistoryFeatures
from ktf.layers.lstm import LSTM
from ktf.models.config import Blocks, Count, NetworkConfig, Rate, Share, Size, Weight
from ktf.models.recurrent import RecurrentModel


class Hybrid(RecurrentModel):
    """An LSTM over difficulties, counts and running abilities, which corrects an item response model."""

    class Config(NetworkConfig):
        size: Size = 64
        dropout: Share = 0.2
        learning_rate: Rate = 0.006
        weight_decay: Weight = 0.1
        epochs: Count = 8
        anneal: bool = True
        members: Blocks = 1
        times: bool = True
        difficulty: bool = True
        embed: int = 32
        hidden: int = 128
        traces: int = 0
        edrop: float = 0.0
        deep: int = 0
        common: int = 40
        product: bool = True

    @classmethod
    def suggest(cls, training: Sequences) -> dict[str, Any]:
        answers_per_item = len(training) / len(np.unique(training.questions["item"]))
        return {
            "exercise": "item" if answers_per_item > 40 else "skill",
            "times": bool(np.isfinite(training.time).any()),
        }

    def __init__(self, config: Config, vocabulary: Vocabulary) -> None:
        super().__init__(config, vocabulary)
        self.features = HistoryFeatures(vocabulary, config.times, config.difficulty)
        self.members = [Member(config, vocabulary) for _ in range(config.members)]

    def learn_statistics(self, training: Sequences) -> None:
        self.features.learn(training, self.config.common, self.config.hide_items)

    def empty_memory(self, rows: tf.Tensor) -> State:
        return {"memory": tf.stack([member.empty(rows) for member in self.members], axis=1)}

    def _each(self, memory: State, batch: Batch, training: bool = False) -> tuple[list[tf.Tensor], State]:
        pairs = zip(self.members, tf.unstack(memory["memory"], axis=1), strict=True)
        logits, after = zip(*(member(batch, own, training=training) for member, own in pairs), strict=True)
        return list(logits), {"memory": tf.stack(after, axis=1)}

    def advance(self, memory: State, batch: Batch, training: bool = False) -> tuple[tf.Tensor, State]:
        logits, memory = self._each(memory, batch, training)
        return tf.add_n(logits) / len(logits), memory

    def read(self, memory: State, questions: Batch) -> tf.Tensor:
        pairs = zip(self.members, tf.unstack(memory["memory"], axis=1), strict=True)
        return tf.add_n([member.read(questions, own) for member, own in pairs]) / len(self.members)

    def logits_and_penalty(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor | float]:
        """Each member has its own loss. Trained on their average, they would lean on each other and overfit as one."""
        first, *others = self._each(self.empty_memory(tf.shape(batch["mask"])[0]), self.annotate(batch), True)[0]
        losses = (tf.nn.sigmoid_cross_entropy_with_logits(batch["correct"], logits)[batch["mask"]] for logits in others)
        return first, sum(map(tf.reduce_sum, losses), 0.0)


class Member(keras.layers.Layer):
    def __init__(self, config: Hybrid.Config, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.config = config
        self.skills = ExerciseEmbedding(vocabulary, config.embed, spread=0.1)
        self.items = (
            ExerciseEmbedding(vocabulary, config.embed, "item", spread=0.02) if config.exercise == "item" else None
        )
        self.lstm = LSTM(config.size)
        self.dropout, self.edrop = Dropout(config.dropout), Dropout(config.edrop)
        self.probe = Dense(config.size)
        self.from_state, self.from_question = Dense(config.hidden, use_bias=False), Dense(config.hidden)
        self.deep = Dense(config.hidden, tf.nn.relu)
        self.readout = Dense(1, kernel_initializer="zeros")
        self.linear = Dense(1, kernel_initializer="zeros")
        self.key, self.query = Dense(max(config.traces, 1)), Dense(max(config.traces, 1))
        self.built = True

    def empty(self, rows: tf.Tensor) -> tf.Tensor:
        return tf.zeros((rows, 2 * self.config.size + self.config.traces))

    def embed(self, batch: Batch, training: bool = False) -> tf.Tensor:
        vectors = self.skills(batch)
        if self.items is not None:
            vectors += self.items(
                {
                    **batch,
                    "item": tf.where(
                        batch["mask"] & (batch["context"][..., 1] < np.log(self.config.common + 0.5) / 4),
                        UNKNOWN,
                        batch["item"],
                    ),
                }
            )
        return self.edrop(vectors, training=training)

    def call(self, batch: Batch, memory: tf.Tensor, training: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
        size = self.config.size
        vectors, result = self.embed(batch, training), 2 * batch["correct"][..., None] - 1
        inputs = tf.concat(
            [vectors, vectors * batch["outcome"][..., :1], batch["context"], batch["outcome"], result], axis=-1
        )
        state = (memory[:, :size], memory[:, size : 2 * size])
        before, after = self.lstm(inputs, real=batch["mask"], state=state, training=training)
        traces = memory[:, None, 2 * size :]
        if self.config.traces:
            adds = self.key(vectors) * batch["outcome"][..., :1] * tf.cast(batch["mask"], tf.float32)[..., None]
            after = (*after, traces[:, 0] + tf.reduce_sum(adds, axis=1))
            traces += tf.cumsum(adds, axis=1, exclusive=True)
        return self.head(before, traces, vectors, batch["context"], training), tf.concat(after, axis=1)

    def read(self, questions: Batch, memory: tf.Tensor) -> tf.Tensor:
        size = self.config.size
        return self.head(
            memory[:, None, :size], memory[:, None, 2 * size :], self.embed(questions), questions["context"]
        )

    def head(self, state, traces, vectors, context, training=False):
        state = self.dropout(state, training=training)
        question = tf.concat([vectors, context], axis=-1)
        parts = [question]
        if self.config.product:
            parts.append(state * self.probe(question))
        if self.config.traces:
            matched = tf.asinh(traces) * self.query(vectors)
            parts.append(matched)
        hidden = tf.nn.relu(self.from_state(state) + self.from_question(tf.concat(parts, axis=-1)))
        hidden = self.dropout(hidden, training=training)
        if self.config.deep:
            hidden = hidden + self.deep(hidden)
        logit = context[..., 0] + (self.readout(hidden) + self.linear(context))[..., 0]
        return logit + tf.reduce_sum(matched, -1) / 4 if self.config.traces else logit
