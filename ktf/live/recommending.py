"""Choosing what to practise next. This is a rule of thumb: no model here knows what an item would teach."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ktf.data.sequences import Arrays
from ktf.data.vocabulary import RESERVED, Vocabulary

TARGET = 0.7
WEAKNESS = 0.5  # a skill 10 points weaker makes up for a chance 5 points further from the target
_NEAR = 0.1


class Recommendation(NamedTuple):
    item: str
    probability: float  # of a right answer
    skill: str | None  # the item's weakest skill, if the model knows any of them
    mastery: float | None  # of that skill
    reason: str


def recommend(
    vocabulary: Vocabulary,
    items: Sequence[str],
    questions: Arrays,
    chances: np.ndarray,
    mastery: np.ndarray,
    recent: list[int],
    n: int,
    target: float,
) -> list[Recommendation]:
    """The `n` distinct items of least cost, |chance - target| + WEAKNESS · mastery of the item's weakest skill.

    `mastery` has each known skill's and then an unknown one's. Items in `recent` come last, the latest last of all.
    """
    by_row = np.concatenate([[np.inf, mastery[-1]], mastery[:-1]])
    tags = questions["skills"]
    weakest = tags[np.arange(len(tags)), by_row[tags].argmin(axis=1)]
    cost = np.abs(chances - target) + WEAKNESS * by_row[weakest]
    seen = {key: place for place, key in enumerate(recent, 1)}
    for place in np.flatnonzero(np.isin(questions["item_key"], recent)):
        cost[place] += (1 + WEAKNESS) * seen[questions["item_key"][place]]  # more than any other cost

    chosen: dict[str, Recommendation] = {}
    for place in np.argsort(cost, kind="stable"):
        if len(chosen) == n:
            break
        chance, row = float(chances[place]), weakest[place]
        side = "near" if abs(chance - target) <= _NEAR else "above" if chance > target else "below"
        reason, skill, level = f"{chance:.0%} chance of success, {side} the target of {target:.0%}", None, None
        if row >= RESERVED:
            skill, level = vocabulary.skills[row - RESERVED], float(by_row[row])
            rank = f"{1 + (mastery[:-1] < level).sum()} of {len(vocabulary.skills)} from the weakest"
            reason += f"; practises {vocabulary.skill_label(skill)} (mastery {level:.0%}, {rank})"
        if questions["item_key"][place] in seen:
            reason += "; seen recently, but no fresh candidate is left"
        chosen.setdefault(items[place], Recommendation(items[place], chance, skill, level, f"{reason}."))
    return list(chosen.values())
