"""What a student's record says about a question: its difficulty, counts, running abilities and time gaps."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from ktf.data.item_profiles import CODE, COLUMNS, FOLDS, fit_profiles
from ktf.data.item_response import TRIES
from ktf.data.pipeline import Batch
from ktf.data.sequences import Arrays, Sequences
from ktf.data.vocabulary import PADDING, Vocabulary
from ktf.layers import gaps
from ktf.layers.features import Features, State
from ktf.layers.tally import Tally

# For each tally, its sums and their decays. "surprise" is the result minus the chance that was expected.
SUMS = {
    "run": {"answers": 1, "wins": 1},  # one slot, which each new item takes over
    "latest": {"answers": 1, "time": 0} | {f"code_{i}": 0 for i in range(CODE)},
    "overall": {"wins": 1, "surprise": 1, "weight": 1, "fast": 0.5, "quick": 0.8, "slow": 0.95, "slower": 0.99},
    "skill": {
        "answers": 1,
        "wins": 1,
        "surprise": 1,
        "weight": 1,
        "fast": 0.5,
        "quick": 0.8,
        "result": 0,
        "index": 0,
        "time": 0,
    },
    "item": {"answers": 1, "wins": 1, "result": 0, "index": 0},
}
_SLOTS = {"skill": 2048, "item": 1024}
Sums = dict[str, tf.Tensor]


class HistoryFeatures(Features):
    """`context` [B, T, F] describes a question from earlier answers alone; its first column is the expected logit.

    `outcome` [B, T, 3] describes how the question then went, so it may inform later predictions only.
    """

    names = ("context", "outcome")

    def __init__(self, vocabulary: Vocabulary, times: bool = True, difficulty: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.vocabulary, self.times, self.difficulty = vocabulary, times, difficulty
        slots = {"skill": min(vocabulary.skill_count, _SLOTS["skill"]), "item": _SLOTS["item"]}
        self.tallies = {name: Tally(list(sums.values()), slots.get(name, 1)) for name, sums in SUMS.items()}
        self.skill_ease, self.item_profiles = (
            self.add_weight(shape=shape, initializer="zeros", trainable=False)
            for shape in ((vocabulary.skill_count, TRIES), (vocabulary.item_count, TRIES + len(COLUMNS) + CODE))
        )
        self.built = True

    def learn(self, training: Sequences, common: int, hidden: float) -> None:
        profiles = fit_profiles(training, self.vocabulary, common, hidden)
        self.skill_ease.assign(profiles.skills)
        self.item_profiles.assign(profiles.items * self.difficulty)
        self._held_out = profiles.held_out

    def held_out(self, batch: Arrays, students: np.ndarray) -> Arrays:
        return {
            "profile": self._held_out[students[:, None] % FOLDS, batch["item"]].astype(np.float32) * self.difficulty
        }

    def start(self, rows: tf.Tensor) -> State:
        return {name: tally.empty(rows) for name, tally in self.tallies.items()}

    def scan(self, state: State | None, batch: Batch) -> tuple[Batch, State]:
        after = {}

        def add(name: str, keys: tf.Tensor, values: Sums) -> tf.Tensor:
            stacked = tf.stack([values[part] for part in SUMS[name]], axis=-1)
            before, after[name] = self.tallies[name].scan(state and state[name], keys, stacked)
            return before

        return self._features(batch, add), after

    def describe(self, state: State, questions: Batch) -> Batch:
        context = self._features(questions, lambda name, keys, _: self.tallies[name].lookup(state[name], keys))
        return {"context": context["context"]}

    def _features(self, batch: Batch, tally: Callable[[str, tf.Tensor, Sums], tf.Tensor]) -> Batch:
        """`tally(name, keys, values)` gives the sums before each question, whether or not it goes on to add `values`."""

        def before(name: str, keys: tf.Tensor, **values: tf.Tensor) -> Sums:
            return dict(zip(SUMS[name], tf.unstack(tally(name, keys, values), axis=-1), strict=True))

        def mean(values: tf.Tensor) -> tf.Tensor:
            return tf.reduce_sum(values * shares, axis=-1)

        def single(sums: Sums) -> Sums:
            return {part: values[..., 0] for part, values in sums.items()}

        right, key = _double(batch["correct"]), batch["item_key"][..., None]
        one, result, everything = tf.ones_like(right), 2 * right - 1, tf.cast(batch["mask"], tf.int32)[..., None]
        time = tf.where(tf.math.is_finite(batch["time"]) & self.times, batch["time"], 0)
        tags = _double(batch["skills"] != PADDING)
        shares = tf.math.divide_no_nan(tags, tf.reduce_sum(tags, axis=-1, keepdims=True))

        profile = batch["profile"] if "profile" in batch else tf.gather(self.item_profiles.value, batch["item"])
        known = dict(zip(COLUMNS, tf.unstack(_double(profile[..., TRIES:-CODE]), axis=-1), strict=True))
        code = {f"code_{i}": values for i, values in enumerate(tf.unstack(_double(profile[..., -CODE:]), axis=-1))}
        latest = single(before("latest", everything, answers=one, time=time, **code))
        index, run = latest["answers"], single(before("run", key, answers=one, wins=right))
        tries = tf.one_hot(tf.cast(tf.minimum(run["answers"], TRIES - 1), tf.int32), TRIES, dtype=tf.float64)
        gap = _elapsed(latest["time"], time)
        pause = gaps.coarse(gap)

        skill_ease = _double(tf.gather(self.skill_ease.value, batch["skills"]))
        own_ease = tf.reduce_sum(_double(profile[..., :TRIES]) * tries, axis=-1)
        ease = own_ease + mean(tf.reduce_sum(skill_ease * tries[:, :, None], axis=-1))

        surprise, weight = _surprise(right, ease)
        fading = dict.fromkeys(("fast", "quick", "slow", "slower"), surprise)
        overall = single(before("overall", everything, wins=right, surprise=surprise, weight=weight, **fading))
        ability = overall["surprise"] / (1.5 + overall["weight"])

        surprise, weight = _surprise(right, ease + ability)
        counts = {"answers": one, "wins": right, "result": result, "index": index}
        skill = before(
            "skill",
            batch["skills"],
            **counts,
            surprise=surprise,
            weight=weight,
            fast=surprise,
            quick=surprise,
            time=time,
        )
        item = single(before("item", key, **counts))
        in_skill = mean(skill["surprise"] / (2 + skill["weight"]))
        expected = ease + ability + in_skill

        def record(sums: Sums, index: tf.Tensor) -> list[tf.Tensor]:
            seen = tf.minimum(sums["answers"], 1)
            since = seen * tf.math.rsqrt(tf.maximum(index - sums["index"], 1))
            return [
                _log(sums["wins"], 2),
                _log(sums["answers"] - sums["wins"], 2),
                sums["result"],
                seen,
                since,
                since * sums["result"],
            ]

        rested = _elapsed(skill["time"], latest["time"][..., None]) + pause[..., None] * tf.minimum(skill["answers"], 1)
        context = [
            expected,
            known["answers"],
            ease,
            own_ease,
            *(known[name] for name in COLUMNS if name != "answers"),
            _double(profile[..., 0]),
            tf.add_n([values * latest[name] for name, values in code.items()]),
            ability,
            in_skill,
            *tf.unstack(tries, axis=-1)[1:],
            _log(run["answers"], 2),
            _log(run["wins"], 1),
            _log(index, 5),
            tf.math.rsqrt(1 + index),
            (overall["wins"] + 1) / (index + 2) * 2 - 1,
            overall["fast"],
            overall["quick"] / 2,
            overall["slow"] / 4,
            overall["slower"] / 10,
            mean(skill["fast"]),
            mean(skill["quick"]) / 2,
            *map(mean, record(skill, index[..., None])),
            *record(item, index),
            _log(pause / gaps.SAME_SITTING, 3),
            mean(_log(rested / gaps.SAME_SITTING, 3)),
            *code.values(),
        ]
        took = tf.where((gap > 0) & (pause == 0), tf.math.log(gap / 40 + 0.02) / 2, 0)
        outcome = [2 * _surprise(right, expected)[0], took, took * result]
        return {
            name: tf.cast(tf.stack(columns, axis=-1), tf.float32)
            for name, columns in zip(self.names, (context, outcome), strict=True)
        }


def _double(values: tf.Tensor) -> tf.Tensor:
    return tf.cast(values, tf.float64)


def _log(values: tf.Tensor, scale: float) -> tf.Tensor:
    return tf.math.log1p(values) / scale


def _elapsed(since: tf.Tensor, until: tf.Tensor) -> tf.Tensor:
    """Seconds between two times, or 0 if either is unknown (0) or they are out of order."""
    return tf.where((since != 0) & (until != 0), tf.maximum(until - since, 0), 0)


def _surprise(right: tf.Tensor, logit: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The slope and the curvature of the log likelihood: their sums give a Newton step towards an ability."""
    chance = tf.sigmoid(logit)
    return right - chance, chance * (1 - chance)
