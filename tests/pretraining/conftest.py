import numpy as np
import pandas as pd
import pytest

import ktf
from ktf import pretraining
from ktf.data import splits


@pytest.fixture(scope="package")
def worksheets():
    """Items `skill-sheet-number`. Each student stays on one sheet; even numbers are easy and odd ones hard."""
    rng = np.random.default_rng(0)
    student = np.repeat(np.arange(200), 12)
    skill, number = rng.integers(3, size=len(student)), rng.integers(4, size=len(student))
    columns = {
        "student": [f"s{each}" for each in student],
        "item": [f"{k}-{s % 4}-{n}" for k, s, n in zip(skill, student, number, strict=True)],
        "skills": [[f"k{each}"] for each in skill],
        "correct": (rng.random(len(student)) < np.where(number % 2, 0.15, 0.85)).astype(int),
    }
    return splits.by_student(ktf.read_log(pd.DataFrame(columns)))


@pytest.fixture(scope="package")
def bipartite(worksheets):
    return pretraining.pretrain(worksheets, "bipartite", {"size": 8, "epochs": 10, "learning_rate": 0.03})


@pytest.fixture
def saved(bipartite, tmp_path):
    bipartite.save(tmp_path / "embeddings")
    return tmp_path / "embeddings"
