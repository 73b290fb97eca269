"""Which items have which skills."""

import numpy as np
from scipy import sparse

from ktf.data.sequences import Sequences
from ktf.data.vocabulary import RESERVED, Vocabulary


def incidence(training: Sequences, vocabulary: Vocabulary) -> sparse.csr_array:
    """[item rows, skill rows]: 1 where any training answer to the item is tagged with the skill."""
    asked = np.flatnonzero(np.bincount(training.question))
    skills = training.questions["skills"][asked]
    question, place = np.nonzero(skills >= RESERVED)
    pairs = (training.questions["item"][asked[question]], skills[question, place])
    counts = sparse.csr_array((np.ones(len(place)), pairs), (vocabulary.item_count, vocabulary.skill_count))
    return (counts > 0).astype(np.float32)


def means(members: sparse.sparray, values: np.ndarray) -> np.ndarray:
    """For each row of `members`, the mean of the `values` [N, D] that it marks, or zeros if it marks none."""
    return (members @ values) / np.maximum(members.sum(axis=1), 1)[:, None]
