"""A small training run that other processes can import."""

import ktf

SETTINGS = {"size": 8, "epochs": 12, "patience": 12, "anneal": True, "batch_answers": 256}


def train(folder, seed=0, students=250, **how):
    log = ktf.simulate(students=students, answers=30).log
    return ktf.Tracer("dkt", seed=seed, **SETTINGS).fit(log, output_dir=folder, **how)
