"""What a benchmark's name stands for, where a log is expected."""

from typing import Any

import pandas as pd

from ktf.data.benchmarks import BENCHMARKS, load_folds
from ktf.data.readers import read_log


def is_benchmark(source: Any) -> bool:
    return isinstance(source, str) and source in BENCHMARKS


def read_to_predict(source: Any, **options: Any) -> pd.DataFrame:
    """`read_log`, except that a benchmark gives only the test students of fold 1."""
    return load_folds(source, options.get("data_dir"))[0] if is_benchmark(source) else read_log(source, **options)
