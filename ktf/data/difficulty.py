"""How easy each skill and item is, by a shrunk item response model.

    logit = overall + student + student in the skill + skill + item

Each term has a normal prior, and a second try at an item has terms of its own. The terms take turns at a Newton step.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ktf.data.sequences import Sequences
from ktf.data.vocabulary import Vocabulary

FOLDS = 10
PRECISION = {"student": 2.0, "student_skill": 3.0, "skill": 3.0, "item": 1.5}
_ROUNDS = 6
_MOST_ANSWERS = 5_000_000  # for the joint fit; further students are fitted in turn, to the terms found so far


@dataclass(frozen=True)
class Ease:
    """Columns come in pairs: a first try, then a retry."""

    skills: np.ndarray  # [skill_count, 2]: logits, with the overall term included
    items: np.ndarray  # [item_count, 3]: what the item adds to its skills' logit, then log(1 + its answers)
    out_of_fold: np.ndarray  # [answers, 3]: each training answer's row of `items`, as other students alone give it


def fit_ease(training: Sequences, vocabulary: Vocabulary, hidden: float = 0.0) -> Ease:
    """A share `hidden` of the items is left out of each fold's values altogether, as unseen items will be."""
    rng = np.random.default_rng(0)
    items, skills = np.zeros(2 * vocabulary.item_count), np.zeros(2 * vocabulary.skill_count)
    overall = np.zeros(2)
    sums = np.zeros((3, FOLDS * len(items)), np.float32)
    cuts = np.unique(np.searchsorted(training.offsets, [*range(0, len(training), _MOST_ANSWERS), len(training)]))
    fold_of_student = np.cumsum(training.lengths > 0) % FOLDS
    cells = []
    for first, last in zip(cuts[:-1], cuts[1:], strict=True):
        part = training.slices(training.offsets[first:last], training.offsets[first + 1 : last + 1])
        terms = {"overall": overall, "skill": skills, "item": items}
        item, residual, weight = _fit(part, terms, vocabulary, update=first == cuts[0])
        cell = fold_of_student[first + part.student] * len(items) + item
        for total, values in zip(sums, (residual + weight * items[item], weight, None), strict=True):
            total += np.bincount(cell, values, len(total))
        cells.append((cell // 2).astype(np.int32))
    by_fold = sums.reshape(3, FOLDS, -1, 2)
    everyone = by_fold.sum(axis=1, keepdims=True)
    others = _item_rows(*(everyone - by_fold)) * (rng.random((*by_fold.shape[1:3], 1)) >= hidden)
    out_of_fold = others.reshape(-1, 3).astype(np.float16)[np.concatenate(cells)]
    return Ease(skills.reshape(-1, 2) + overall, _item_rows(*everyone)[0], out_of_fold)


def _item_rows(pull: np.ndarray, weight: np.ndarray, answers: np.ndarray) -> np.ndarray:
    return np.concatenate([pull / (PRECISION["item"] + weight), np.log1p(answers.sum(-1, keepdims=True))], axis=-1)


def _fit(
    part: Sequences, shared: dict[str, np.ndarray], vocabulary: Vocabulary, update: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fit these students' terms, and with `update` the shared ones. Returns each answer's item term, residual, weight."""
    student, item, tags = part.student, part.item, part.questions["skills"]
    retry = np.concatenate([[False], (item[1:] == item[:-1]) & (student[1:] == student[:-1])])
    tagged = np.count_nonzero(tags, axis=1)
    row, place = np.nonzero(tags[part.question])
    skill, share = tags[part.question[row], place], 1 / tagged[part.question[row]]
    pairs = np.unique(student[row].astype(np.int64) * vocabulary.skill_count + skill, return_inverse=True)[1]
    rows = np.arange(len(part))
    # For each term: the answers that it touches, which of its values each uses, and by how much.
    uses = {
        "overall": (rows, retry.astype(int), 1.0),
        "student": (rows, student, 1.0),
        "skill": (row, 2 * skill + retry[row], share),
        "item": (rows, 2 * item + retry, 1.0),
        "student_skill": (row, pairs, share),
    }
    values = shared | {"student": np.zeros(len(part.lengths)), "student_skill": np.zeros(pairs.max() + 1)}
    logit = sum(np.bincount(at, values[name][which] * by, len(part)) for name, (at, which, by) in uses.items())
    for _ in range(_ROUNDS):
        for name, (at, which, by) in uses.items():
            if update or name not in shared:
                chance, size, precision = expit(logit), len(values[name]), PRECISION.get(name, 1.0)
                slope = np.bincount(which, (part.correct - chance)[at] * by, size) - precision * values[name]
                step = np.clip(slope / (np.bincount(which, (chance * (1 - chance))[at] * by, size) + precision), -1, 1)
                values[name] += step
                logit += np.bincount(at, step[which] * by, len(part))
    chance = expit(logit)
    return uses["item"][1], part.correct - chance, chance * (1 - chance)
