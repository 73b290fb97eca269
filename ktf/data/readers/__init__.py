"""Read a log from a file, a folder, a benchmark or a DataFrame."""

from typing import Any

import pandas as pd

from ktf.data.benchmarks import BENCHMARKS, load_folds
from ktf.data.log import DTYPES


def read_log(source: Any, **options: Any) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        log = source.copy()
    elif source in BENCHMARKS:
        return pd.concat(load_folds(source, options.get("data_dir")), ignore_index=True)
    else:
        log = pd.read_csv(source, dtype={"student": str, "item": str, "skills": str})
    if "skills" not in log:
        log["skills"] = log["item"].astype(str)
    if log["skills"].dtype != DTYPES["skills"]:
        log["skills"] = [s.split("~~") if isinstance(s, str) else s if isinstance(s, list) else [] for s in log.skills]
    log["time"] = pd.to_datetime(log["time"] if "time" in log else pd.Series(pd.NaT, index=log.index), utc=True)
    log = log.astype(DTYPES).assign(rank=pd.factorize(log["student"])[0])
    return log.sort_values(["rank", "time"], kind="stable", ignore_index=True).drop(columns="rank")
