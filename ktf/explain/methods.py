"""The ways to explain a model.

Each is a module with `applies_to(model)` and `relevance(predictor, cases)`, which gives a number for every answer in
the cases' histories, or a row of them for each attention head.
"""

from types import ModuleType

from ktf.errors import UserError, unknown
from ktf.explain import attention, lrp, occlusion
from ktf.models import Model

METHODS: dict[str, ModuleType] = {"attention": attention, "lrp": lrp, "occlusion": occlusion}


def methods_of(model: Model) -> list[str]:
    return [name for name, method in METHODS.items() if method.applies_to(model)]


def choose(model: Model, name: str | None) -> str:
    """The method that was asked for, if the model has it, or else the model's most faithful one."""
    if name is None:
        return model.explanation if METHODS[model.explanation].applies_to(model) else "occlusion"
    if name not in METHODS:
        raise unknown("method", name, methods_of(model))
    if not METHODS[name].applies_to(model):
        raise UserError(f"This model cannot be explained by {name}. It has: {', '.join(methods_of(model))}.")
    return name
