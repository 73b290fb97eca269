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
from ktf.models.config import Count, NetworkConfig, Rate, Share, Size, Weight
from ktf.models.recurrent import RecurrentModel

_COMMON = 40  # answers


class Hybrid(RecurrentModel):
    """An item response model with running abilities, corrected by an LSTM that also sees counts and time gaps."""

    features: HistoryFeatures

    class Config(NetworkConfig):
        search = NetworkConfig.search | {"size": [32, 64, 128], "weight_decay": (0.03, 2.0), "epochs": [4, 6, 8, 12]}

        size: Size = 64
        dropout: Share = 0.25
        learning_rate: Rate = 0.01
        weight_decay: Weight = 0.3
        epochs: Count = 12
        patience: Count = 4
        anneal: bool = True
        batch_answers: Count = 2048
        hide_items: Share = 0.02
        common: Count = _COMMON  # answers from which an item has one profile for everyone, and an embedding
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
            epochs = 4 if answers < 20_000_000 else 2
            return shape | {"dropout": 0.1, "weight_decay": 0.05, "batch_answers": 4096, "epochs": epochs}
        if embedded and answers >= 300_000:
            return shape | {"dropout": 0.2, "weight_decay": 0.5, "common": 15, "epochs": 9}
        # Item embeddings overfit a smaller log within a few epochs.
        return shape | ({"dropout": 0.4, "weight_decay": 0.7, "learning_rate": 0.006, "epochs": 8} if embedded else {})

    def __init__(self, config: Config, vocabulary: Vocabulary) -> None:
        super().__init__(config, vocabulary)
        self.features = HistoryFeatures(vocabulary, config.common, config.variants, config.times, config.profiles)
        item_tables = (config.exercise == "item") * (1 + config.variants)
        self.correction = Correction(vocabulary, config.size, item_tables, config.dropout)

    def learn_statistics(self, training: Sequences) -> None:
        self.features.learn(training, self.config.hide_items)

    def empty_memory(self, rows: tf.Tensor) -> State:
        return dict(zip(("hidden", "cell"), self.correction.lstm.zero_state(rows), strict=True))

    def advance(self, memory: State, batch: Batch, training: bool = False) -> tuple[tf.Tensor, State]:
        logits, (hidden, cell) = self.correction(batch, (memory["hidden"], memory["cell"]), training=training)
        return logits, {"hidden": hidden, "cell": cell}

    def read(self, memory: State, questions: Batch) -> tf.Tensor:
        return self.correction.read(questions, memory["hidden"])
