"""All that is needed to carry on training after any epoch."""

import json
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import tensorflow as tf

from ktf.errors import UserError
from ktf.evaluation.metrics import Figures
from ktf.files import atomic


@dataclass
class Progress:
    epochs: list[Figures] = field(default_factory=list)  # seconds, loss, validation and score of each
    interrupted: bool = False
    resumed_seconds: float = 0.0  # spent on these epochs by an earlier process

    @property
    def best_epoch(self) -> int:
        """Counted from 1."""
        return 1 + int(np.argmax([record["score"] for record in self.epochs]))


def write_checkpoint(path: Path, progress: Progress, state: Sequence[tf.Variable], best: Sequence[np.ndarray]) -> None:
    with atomic(path) as draft:
        np.savez(draft, json.dumps(progress.epochs), *(variable.numpy() for variable in state), *best)


def read_checkpoint(path: Path | None, state: Sequence[tf.Variable]) -> tuple[Progress, list[np.ndarray]]:
    """Restore `state`, and return the progress and the best weights. Without a checkpoint there are none yet."""
    if path is None or not path.exists():
        return Progress(), []
    try:
        with np.load(path) as stored:
            epochs, *arrays = stored.values()
        for variable, values in zip(state, arrays[: len(state)], strict=True):
            variable.assign(values)
        records = json.loads(str(epochs))
        return Progress(records, resumed_seconds=sum(record["seconds"] for record in records)), arrays[len(state) :]
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(f"The checkpoint {path} is damaged ({error}). Start again with --overwrite.") from None
