"""The settings of pre-training itself."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import model_validator

from ktf.errors import UserError, unknown
from ktf.models.config import Config, Share, Size


class PretrainingConfig(Config):
    """It is a model's `Config`, so that the same loop can train it, of which only `offered` may be set."""

    offered: ClassVar[tuple[str, ...]] = (
        *("size", "epochs", "learning_rate", "weight_decay", "dropout", "batch_answers"),
        *("skill_task", "item_task"),
    )

    size: Size = 64
    dropout: Share = 0.0
    anneal: bool = True
    averaging: float = 0.0

    @classmethod
    def parse(cls, settings: Mapping[str, Any]) -> Self:
        for name in settings.keys() - cls.offered:
            raise unknown("setting", name, cls.offered)
        return super().parse(settings)

    @model_validator(mode="after")
    def _has_a_task(self) -> Self:
        if not (self.skill_task or self.item_task):
            raise UserError("skill_task and item_task are both 0, which leaves pre-training nothing to learn")
        return self
