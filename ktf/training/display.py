"""Progress, for a person on standard error and for TensorBoard."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from rich.console import Console
from rich.progress import track

from ktf.evaluation.metrics import Figures
from ktf.training.tensorboard import write_curves

T = TypeVar("T")


@dataclass(frozen=True)
class Display:
    verbose: bool = False
    tensorboard: Path | None = None

    def say(self, message: str) -> None:
        if self.verbose:
            Console(stderr=True).out(message, highlight=False)

    def track(self, steps: Iterable[T], total: int, label: str) -> Iterable[T]:
        console = Console(stderr=True)
        if not (self.verbose and console.is_terminal):
            return steps
        return track(steps, label, total, console=console, transient=True, refresh_per_second=4)

    def epoch_ended(self, epoch: int, record: Figures) -> None:
        auc = (record["validation"] or {}).get("auc")
        validation = "" if auc is None else f"  validation AUC {auc:.4f}"
        loss = "" if record["loss"] is None else f"  loss {record['loss']:.4f}"
        self.say(f"epoch {epoch:>2}{loss}{validation}  {record['seconds']:.1f} s")
        if self.tensorboard:
            write_curves(self.tensorboard, {epoch: record})
