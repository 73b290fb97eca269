"""ktf's own model."""

from typing import Any

import numpy as np
import tensorflow as tf

from ktf.data.pipeline import Batch
from ktf.data.sequences import Sequences
from ktf.data.vocabulary import Vocabulary
from ktf.layers.correction import Correction
from ktf.layers.features import State
from ktf.layers.history_features import HistoryFeatures
from ktf.models.config import Blocks, Count, NetworkConfig, Rate, Share, Size, Weight
from ktf.models.recurrent import RecurrentModel

_COMMON = 40  # answers


class Hybrid(RecurrentModel):
    """An item response model with running abilities, corrected by LSTMs that also see counts and time gaps."""

    features: HistoryFeatures

    class Config(NetworkConfig):
        search = NetworkConfig.search | {"size": [32, 64, 128], "weight_decay": (0.03, 2.0), "epochs": [4, 6, 8, 12]}

        size: Size = 64
        dropout: Share = 0.3
        learning_rate: Rate = 0.006
        weight_decay: Weight = 0.3
        epochs: Count = 10
        batch_answers: Count = 2048
        anneal: bool = True
        members: Blocks = 2  # networks whose logits are averaged
        common: Count = _COMMON  # answers from which an item has a profile for everyone, and an embedding
        profiles: bool = True  # what the training answers say of each item
        variants: bool = False  # tell apart an item's two commonest taggings
        times: bool = True

    @classmethod
    def suggest(cls, training: Sequences) -> dict[str, Any]:
        item, answers = training.questions["item"], len(training)
        common = np.bincount(training.question, minlength=len(item)) >= _COMMON
        embedded = common[training.question].mean() > 0.5
        shape = {
            "exercise": "item" if embedded else "skill",
            "variants": bool(len(np.unique(item[common])) < 0.98 * common.sum()),
            "times": bool(np.isfinite(training.time).any()),
        }
        if answers >= 2_000_000:
            return shape | {
                "members": 1,
                "dropout": 0.1,
                "weight_decay": 0.05,
                "batch_answers": 4096,
                "epochs": 4 if answers < 2e7 else 2,
            }
        if answers >= 300_000:
            return shape | {"size": 96, "dropout": 0.2, "batch_answers": 4096, "epochs": 7}
        # Item embeddings overfit a small log within a few epochs.
        cautious = {"dropout": 0.4, "weight_decay": 0.7, "epochs": 6} if embedded else {}
        return shape | cautious | {"members": 1 if answers < 30_000 else 2}

    def __init__(self, config: Config, vocabulary: Vocabulary) -> None:
        super().__init__(config, vocabulary)
        self.features = HistoryFeatures(vocabulary, config.common, config.variants, config.times, config.profiles)
        item_tables = (config.exercise == "item") * (1 + config.variants)
        self.members = [Correction(vocabulary, config.size, item_tables, config.dropout) for _ in range(config.members)]

    def learn_statistics(self, training: Sequences) -> None:
        self.features.learn(training, self.config.hide_items)

    def empty_memory(self, rows: tf.Tensor) -> State:
        return {"lstm": tf.zeros((rows, self.config.members, 2, self.config.size))}

    def advance(self, memory: State, batch: Batch, training: bool = False) -> tuple[tf.Tensor, State]:
        logits, after = self._each(memory, batch, training)
        return tf.reduce_mean(logits, axis=0), {"lstm": tf.stack(after, axis=1)}

    def read(self, memory: State, questions: Batch) -> tf.Tensor:
        states = tf.unstack(memory["lstm"], axis=1)
        return tf.reduce_mean(
            [member.read(questions, state) for member, state in zip(self.members, states, strict=True)], axis=0
        )

    def logits_and_penalty(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor | float]:
        """Each member has its own loss. Trained on their average, they would lean on each other and overfit as one."""
        first, *others = self._each(self.empty_memory(tf.shape(batch["mask"])[0]), self.annotate(batch), True)[0]
        real = tf.cast(batch["mask"], tf.float32)
        losses = (tf.nn.sigmoid_cross_entropy_with_logits(batch["correct"], logits) * real for logits in others)
        return first, sum(map(tf.reduce_sum, losses), 0.0)

    def _each(self, memory: State, batch: Batch, training: bool) -> tuple[Any, ...]:
        pairs = zip(self.members, tf.unstack(memory["lstm"], axis=1), strict=True)
        return tuple(zip(*(member(batch, state, training=training) for member, state in pairs), strict=True))
