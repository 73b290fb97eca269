"""Times one of pyKT's models, or pyBKT, for training.py. It runs in their environment, which has no ktf."""

import json
import sys
import time

import numpy as np
import pandas as pd

WINDOW = 200
BATCH_SIZES = {"dkt": 256, "sakt": 64, "dkvmn": 64, "akt": 64, "gkt": 16}  # as pyKT's training script sets them


def network(name, skills, items):
    import torch
    from pykt.models import akt, dkt, dkvmn, gkt, gkt_utils, sakt

    return {
        "dkt": lambda: dkt.DKT(skills, 200, dropout=0.2),
        "sakt": lambda: sakt.SAKT(skills, WINDOW, 256, 8, dropout=0.2, num_en=1),
        "dkvmn": lambda: dkvmn.DKVMN(skills, 200, 50),
        "akt": lambda: akt.AKT(skills, items, 256, n_blocks=1, dropout=0.1, d_ff=256, num_attn_heads=8),
        "gkt": lambda: gkt.GKT(skills, 64, 64, graph=torch.tensor(gkt_utils.build_dense_graph(skills)).float()),
    }[name]()


def windows(log, name):
    """Sequences as pyKT's loader gives them. An answer with several skills stays one, on their combination."""
    import torch

    skills = log["skills"].str.split("_").str[0] if name == "gkt" else log["skills"]  # as many nodes as ktf's graph
    place = log.groupby("student").cumcount()
    row = log.groupby([log["student"], place // WINDOW]).ngroup()
    columns = {"q": pd.factorize(log["item"])[0] + 1, "c": pd.factorize(skills)[0], "r": log["correct"], "t": 1}
    tables = {key: np.zeros((row.max() + 1, WINDOW), np.float32) for key in columns}
    for key, values in columns.items():
        tables[key][row, place % WINDOW] = values
    kept = tables["t"].sum(axis=1) >= 3  # pyKT drops shorter ones
    tables = {key: torch.tensor(table[kept]) for key, table in tables.items()}
    data = {f"{key}seqs": table[:, :-1] for key, table in tables.items()}
    data |= {f"shft_{key}seqs": table[:, 1:] for key, table in tables.items()}
    return data | dict.fromkeys(("masks", "smasks"), tables["t"][:, 1:] > 0), columns["c"].max() + 1, columns["q"].max()


def time_pykt(log, name, budget):
    import torch
    from pykt.models.train_model import model_forward

    data, skills, items = windows(log, name)
    model = network(name, int(skills), int(items))
    optimizer, count = torch.optim.Adam(model.parameters(), 1e-3), len(data["masks"])

    def step(rows):
        loss = model_forward(model, {key: values[rows] for key, values in data.items()})
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    step(torch.arange(2))  # warms up
    started, done = time.perf_counter(), 0
    for rows in torch.randperm(count).split(BATCH_SIZES[name]):
        step(rows)
        done += len(rows)
        if time.perf_counter() - started > budget:  # every batch has one shape, so the rest would take as long
            break
    return {"seconds": (time.perf_counter() - started) * count / done, "their_share_timed": done / count}


def time_pybkt(log):
    from pyBKT.fit import E_step
    from pyBKT.models import Model

    table = pd.DataFrame({"order_id": log.index, "user_id": log["student"], "skill_name": "s" + log["skills"] + "."})
    table["correct"], model = log["correct"], Model(seed=0)
    started = time.perf_counter()
    model.fit(data=table)
    seconds, predicted = time.perf_counter() - started, model.predict(data=table)
    given = np.where(predicted["correct"] == 1, predicted["correct_predictions"], 1 - predicted["correct_predictions"])
    return {"seconds": seconds, "their_log_loss": -np.log(given).mean(), "compiled": E_step.__file__.endswith(".so")}


if __name__ == "__main__":
    path, name, budget = sys.argv[1:]
    log = pd.read_csv(path, dtype={"student": str, "item": str, "skills": str})
    print(json.dumps(time_pybkt(log) if name == "bkt" else time_pykt(log, name, float(budget))))
