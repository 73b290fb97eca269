"""What the training answers say of each item: how easy it is, when it is asked, and among which others."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ktf.data import graphs
from ktf.data.item_response import PRECISION, TRIES, ItemResponse
from ktf.data.sequences import Sequences
from ktf.data.vocabulary import Vocabulary

FOLDS = 10
# A profile is the ease of each try, then these, then a code that is alike for items that are asked together.
COLUMNS = ("answers", "near_ease", "far_ease", "near_answers", "after_right", "practice")
CODE = 16
_SPREADING = 8
_ANSWERS_AT_ONCE = 1_000_000


class Profiles(NamedTuple):
    skills: np.ndarray  # [skill_count, TRIES]; see ItemResponse.skill_ease
    items: np.ndarray  # [item_count, columns]
    held_out: np.ndarray  # [FOLDS, item_count, columns]: for training student s, `held_out[s % FOLDS]`


def fit_profiles(training: Sequences, vocabulary: Vocabulary, common: int, hidden: float) -> Profiles:
    """A rare item's profile would give away a training student's own result, so theirs leaves their fold out.

    An item with `common` answers has one profile for everyone: a network that can recognise the item would read the
    fold's results off the difference. A share `hidden` of the items is blank for each fold, as unseen ones will be.
    """
    count, model = vocabulary.item_count, ItemResponse(vocabulary)
    sums = np.zeros((3 + 2 * TRIES, FOLDS * count), np.float32)
    transitions: list[sparse.csr_array] = []
    for students in training.shards(_ANSWERS_AT_ONCE):
        part = training.of_students(students)
        tries, pull, weight, practice = model.fit(part, students_only=bool(transitions))
        student, item = part.student, part.item
        fold = students[student] % FOLDS
        last_result = np.roll(2 * part.correct - 1, 1) * (np.roll(student, 1) == student) * (tries == 0)
        amounts = (
            None,
            last_result,
            np.log1p(practice),
            *(part * (tries == n) for part in (pull, weight) for n in range(TRIES)),
        )
        for total, amount in zip(sums, amounts, strict=True):
            total += np.bincount(fold * count + item, amount, len(total))
        transitions = transitions or [
            graphs.of_transitions(item[fold == f, None], student[fold == f], count) for f in range(FOLDS)
        ]
    by_fold, rng = sums.reshape(-1, FOLDS, count), np.random.default_rng(0)
    everyone, graph, seeds = by_fold.sum(axis=1), sum(transitions), rng.normal(size=(count, CODE)).astype(np.float32)
    items = _profile(everyone, graph, seeds)
    is_common, held_out = everyone[0, :, None] >= common, np.empty((FOLDS, *items.shape), np.float16)
    for fold in range(FOLDS):
        others = _profile(everyone - by_fold[:, fold], graph - transitions[fold], seeds)
        held_out[fold] = np.where(is_common, items, others) * (rng.random((count, 1)) >= hidden)
    return Profiles(model.skill_ease, items, held_out)


def _profile(sums: np.ndarray, graph: sparse.csr_array, seeds: np.ndarray) -> np.ndarray:
    (answers, last_result, practice), pull, weight = np.split(sums, [3, 3 + TRIES])
    graph = graph - sparse.diags_array(graph.diagonal())
    degree = graph.sum(axis=1)
    walk = sparse.diags_array(1 / np.maximum(degree, 1)) @ graph
    near = walk @ np.stack([pull[0], weight[0], answers], axis=1)
    far = walk @ (walk @ near)
    code = seeds
    for _ in range(_SPREADING):
        code = 0.3 * code + 0.7 * (walk @ code)
    code = code * (degree[:, None] > 0) / (np.linalg.norm(code, axis=1, keepdims=True) + 1e-9)
    columns = (
        *(pull / (PRECISION["item"] + weight)),
        np.log1p(answers) / 4,
        near[:, 0] / (0.2 + near[:, 1]),
        far[:, 0] / (0.2 + far[:, 1]),
        np.log1p(near[:, 2]) / 4,
        last_result / (answers + 2),
        (practice - answers * practice.sum() / max(answers.sum(), 1)) / (answers + 1),
    )
    return np.column_stack([*columns, code])
