"""What every table is made with: the data sets, the models and the place for their runs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ktf.data.benchmarks import BENCHMARKS
from ktf.errors import UserError, unknown
from ktf.evaluation.metrics import Figures
from ktf.experiments.compare import Answers, contenders_of, paired
from ktf.experiments.contenders import Conditions, Contender, learned_before, outcomes
from ktf.training.plan import Plan, plan_for


@dataclass(frozen=True)
class Bench:
    folder: Path
    datasets: Sequence[str]  # empty for the table's own, and likewise `models`
    models: Sequence[str]
    settings: Mapping[str, str]
    conditions: Conditions
    data_dir: str | None = None

    def contenders(self, usual: Sequence[str]) -> list[Contender]:
        return contenders_of(self.models or usual, self.settings)

    def plans(self, usual: Sequence[str], contenders: list[Contender]) -> Iterator[tuple[str, Plan]]:
        """Each data set's name, and the split that `ktf compare` makes of it."""
        sources = self.datasets or usual
        for source in sources:
            if source not in BENCHMARKS and not Path(source).expanduser().exists():
                raise unknown("data set or file", source, BENCHMARKS)
        if len({Path(source).stem for source in sources}) < len(sources):
            raise UserError("Two of the data sets have the same name, so their runs would share a folder.")
        for source in sources:
            yield Path(source).stem, plan_for(source, learned=learned_before(contenders), data_dir=self.data_dir)

    def measure(self, contenders: list[Contender], reference: str | None = None) -> list[Figures]:
        """A record for each data set and contender, with its paired difference from `reference` or from the best."""
        records = []
        for name, plan in self.plans(BENCHMARKS, contenders):
            found = outcomes(contenders, plan, self.folder / name, self.conditions)
            rows = paired([each.label for each in contenders], found, Answers.of(plan), reference)
            records += [{"dataset": name, "model": label} | row for label, row in rows.items()]
        return records
