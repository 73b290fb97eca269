"""Hashes that remember which students something learned from, without keeping their ids."""

import hashlib
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ktf.data.log import NUMBERING
from ktf.data.sequences import student_offsets


def student_hashes(log: pd.DataFrame) -> np.ndarray:
    """A 64-bit hash for each student, in the log's order."""
    numbering = log.attrs.get(NUMBERING, "")
    names = log["student"].iloc[student_offsets(log)[:-1]].tolist()
    digests = (hashlib.blake2b(f"{numbering}\0{name}".encode(), digest_size=8).digest() for name in names)
    return np.frombuffer(b"".join(digests), ">u8").astype(np.uint64)


def to_text(hashes: np.ndarray) -> list[str]:
    return [f"{value:016x}" for value in np.unique(hashes).tolist()]


def from_text(texts: Iterable[str]) -> np.ndarray:
    return np.array([int(text, 16) for text in texts], np.uint64)
