"""The items and skills that a model knows, and their row numbers in its tables."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np

from ktf.data.questions import Questions

PADDING = 0
UNKNOWN = 1  # an unseen item; an unseen or missing skill
RESERVED = 2
TYPICAL_ITEMS = 5
KEY_BUCKETS = 2**30


@dataclass(frozen=True)
class Vocabulary:
    """Ids seen in training. `items[i]` has row `i + RESERVED` in a model's tables, and likewise `skills[i]`."""

    items: list[str]
    skills: list[str]
    item_skills: list[list[int]]  # for each item, the skill rows that it is most often tagged with
    typical_items: list[list[int]]  # for each skill, item rows that span its difficulties
    skill_names: dict[str, str] = field(default_factory=dict)

    @classmethod
    def fit(
        cls,
        questions: Questions,
        attempts: np.ndarray,
        wins: np.ndarray,
        skill_names: dict[str, str] | None = None,
        earlier: "Vocabulary | None" = None,
    ) -> "Vocabulary":
        """Learn from each question's training attempts and wins. The ids of `earlier` keep their rows."""
        earlier = earlier or cls([], [], [], [])
        items, skills = dict(earlier.item_rows), dict(earlier.skill_rows)
        item_skills = dict(enumerate(earlier.item_skills, RESERVED))
        tagged = set()
        by_skill = defaultdict(list)
        asked = np.flatnonzero(attempts)
        ease = (wins + 1) / (attempts + 2)
        for question in asked[np.argsort(-attempts[asked], kind="stable")].tolist():
            item = items.setdefault(questions.items[question], len(items) + RESERVED)
            rows = [skills.setdefault(skill, len(skills) + RESERVED) for skill in questions.skills[question]]
            if rows and item not in tagged:
                tagged.add(item)
                item_skills[item] = rows
            for row in rows:
                by_skill[row].append((ease[question], attempts[question], item))
        typical = dict(enumerate(earlier.typical_items, RESERVED))
        typical |= {row: _spanning(candidates) for row, candidates in by_skill.items()}
        return cls(
            list(items),
            list(skills),
            [item_skills.get(row, [UNKNOWN]) for row in items.values()],
            [typical[row] for row in skills.values()],
            {skill: name for skill, name in (earlier.skill_names | (skill_names or {})).items() if skill in skills},
        )

    @property
    def item_count(self) -> int:
        """The rows of an item table, the reserved ones included."""
        return len(self.items) + RESERVED

    @property
    def skill_count(self) -> int:
        return len(self.skills) + RESERVED

    @cached_property
    def items_are_skills(self) -> bool:
        """Whether the log had only one of the two columns, so that each item stands as its own skill."""
        return self.items == self.skills

    @cached_property
    def item_rows(self) -> dict[str, int]:
        return {item: row for row, item in enumerate(self.items, RESERVED)}

    @cached_property
    def skill_rows(self) -> dict[str, int]:
        return {skill: row for row, skill in enumerate(self.skills, RESERVED)}

    @cached_property
    def skill_table(self) -> np.ndarray:
        """The usual skills of each item row, [item_count, K]."""
        return padded([[PADDING], [UNKNOWN], *self.item_skills])

    def skill_label(self, skill: str) -> str:
        return self.skill_names.get(skill, skill)

    def encode(self, items: Sequence[str], skills: Sequence[Sequence[str]] | None = None) -> dict[str, np.ndarray]:
        """The `item` [Q], `item_key` [Q] and `skills` [Q, K] of some questions.

        A question with no known skill takes its item's usual skills. `item_key` tells unseen items apart, so that a
        model can still recognise a second try at one.
        """
        item = np.fromiter((self.item_rows.get(name, UNKNOWN) for name in items), np.int32, len(items))
        key = item.copy()
        if (unseen := np.flatnonzero(item == UNKNOWN)).size:
            import tensorflow as tf  # its hash, so that an exported model computes the same key

            names = [items[i] for i in unseen.tolist()]
            key[unseen] = tf.strings.to_hash_bucket_fast(names, KEY_BUCKETS) + self.item_count
        if skills is None:
            return {"item": item, "item_key": key, "skills": self.skill_table[item]}
        known = self.skill_rows
        rows = [
            list(dict.fromkeys(known[name] for name in tags if name in known))
            or (self.item_skills[row - RESERVED] if row != UNKNOWN else [UNKNOWN])
            for tags, row in zip(skills, item.tolist(), strict=True)
        ]
        return {"item": item, "item_key": key, "skills": padded(rows)}

    def untangle(self, questions: Questions) -> Questions:
        """Undo a reader's filling of a missing column, where this vocabulary has both items and skills.

        A log with one of the two columns repeats it as the other. Left so, item 5 would be taken for skill 5.
        """
        ids = questions.items
        if self.items_are_skills or any(tags != [item] for item, tags in zip(ids, questions.skills, strict=True)):
            return questions
        if sum(name in self.item_rows for name in ids) >= sum(name in self.skill_rows for name in ids):
            return questions._replace(skills=[[] for _ in ids])
        return questions._replace(items=[f"\0{name}" for name in ids])


def padded(rows: Sequence[Sequence[int]]) -> np.ndarray:
    """Lists of skill rows as one array, padded on the right."""
    lengths = np.fromiter(map(len, rows), int, len(rows))
    table = np.full((len(rows), lengths.max(initial=1)), PADDING, np.int32)
    table[np.arange(table.shape[1]) < lengths[:, None]] = list(chain.from_iterable(rows))
    return table


def _spanning(candidates: list[tuple[float, int, int]]) -> list[int]:
    """The items at evenly spaced quantiles of a skill's answers, from hard to easy."""
    if len(candidates) == 1:
        return [candidates[0][2]]
    _, attempts, items = zip(*sorted(candidates), strict=True)
    total = np.cumsum(attempts)
    return [items[i] for i in np.searchsorted(total, (np.arange(TYPICAL_ITEMS) + 0.5) / TYPICAL_ITEMS * total[-1])]
