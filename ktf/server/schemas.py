"""The bodies of requests and replies. Values are checked by the same functions as in Python."""

import base64
import math
from functools import partial
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from ktf.data.limits import MAX_ID_LENGTH, MAX_SKILLS_PER_ITEM
from ktf.live import StateError, arguments
from ktf.live.recommending import TARGET
from ktf.server.limits import MAX_EXPLAINED_HISTORY, MAX_HISTORY, MAX_ITEMS, MAX_RECOMMENDATIONS


def _decoded(state: Any) -> bytes:
    try:
        return base64.b64decode(state, validate=True)
    except (ValueError, TypeError):
        raise StateError("is not the text that /observe gave") from None


def _known_moment(time: Any) -> float:
    if math.isnan(seconds := arguments.moment(time)):
        raise ValueError("A time must be ISO 8601 text, or seconds since 1970.")
    return seconds


_MOST_FIELDS = 100
_ID = {"type": ["string", "number"], "minLength": 1, "maxLength": MAX_ID_LENGTH}
_SKILLS = {
    "anyOf": [{"type": "array", "items": _ID, "maxItems": MAX_SKILLS_PER_ITEM}, {"type": ["string", "number", "null"]}]
}
_TIME = {
    "anyOf": [
        {"type": "string", "format": "date-time"},
        {"type": "number", "minimum": arguments.EARLIEST, "maximum": arguments.LATEST},
    ],
    "description": "ISO 8601 text (UTC unless it has a zone), or seconds since 1970",
}

Id = Annotated[str, PlainValidator(partial(arguments.identifier, what="An id")), WithJsonSchema(_ID)]
Skills = Annotated[list[str], PlainValidator(arguments.tags), WithJsonSchema(_SKILLS)]
Correct = Annotated[int, PlainValidator(arguments.result), WithJsonSchema({"enum": [True, False, 1, 0]})]
Time = Annotated[float, PlainValidator(_known_moment), WithJsonSchema(_TIME)]
State = Annotated[bytes, PlainValidator(_decoded), WithJsonSchema({"type": "string", "contentEncoding": "base64"})]
Items = Annotated[list[Id], Field(max_length=MAX_ITEMS, fail_fast=True)]
SkillsOfEach = Annotated[list[Skills], Field(max_length=MAX_ITEMS, fail_fast=True)]

_HISTORY = [{"item": "q1", "correct": True}, {"item": "q2", "correct": False, "skills": ["carry"]}]


def _example(**body: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [body]})


class _Body(BaseModel, strict=True, extra="forbid"):
    @model_validator(mode="before")
    @classmethod
    def _few_fields(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and len(fields) > _MOST_FIELDS:  # or each would get an error of its own
            raise ValueError(f"There are {len(fields):,} fields. The known ones are: {', '.join(cls.model_fields)}.")
        return fields


class Answer(_Body):
    item: Id
    correct: Correct
    skills: Skills = Field(default=[], description="Default: the skills that the item had in training")
    time: Time | None = Field(default=None, description="Default: unknown")


class AboutStudent(_Body):
    """With neither a history nor a state, the student is new."""

    model_config = _example(history=_HISTORY)

    history: Annotated[list[Answer], Field(max_length=MAX_HISTORY, fail_fast=True)] | None = Field(
        default=None, description="All earlier answers, oldest first"
    )
    state: State | None = Field(default=None, description="From /observe, in place of a history")
    time: Time | None = Field(default=None, description="Default: the present")

    @field_validator("state")
    @classmethod
    def _alone(cls, state: bytes | None, info: ValidationInfo) -> bytes | None:
        if state is not None and info.data.get("history") is not None:
            raise ValueError("Send a state or a history, not both.")
        return state


class ToObserve(AboutStudent):
    model_config = _example(item="q1", correct=True)

    item: Id
    correct: Correct
    skills: Skills = Field(default=[], description="Default: the skills that the item had in training")


class ToPredict(AboutStudent):
    model_config = _example(history=_HISTORY, items=["q2", "q3"])

    items: Items
    skills: SkillsOfEach | None = Field(default=None, description="The skills of each item")


class ToRecommend(AboutStudent):
    model_config = _example(history=_HISTORY, n=3)

    n: int = Field(default=5, ge=0, le=MAX_RECOMMENDATIONS)
    candidates: Items | None = Field(default=None, description="Default: every item that the model knows")
    skills: SkillsOfEach | None = Field(default=None, description="The skills of each candidate")
    target: float = Field(default=TARGET, ge=0, le=1, description="The chance of success to aim for")


class ToExplain(_Body):
    model_config = _example(history=_HISTORY)

    history: list[Answer] = Field(min_length=1, max_length=MAX_EXPLAINED_HISTORY, fail_fast=True)
    step: int | None = Field(
        default=None, ge=1, le=MAX_EXPLAINED_HISTORY, description="From 1. Default: the last answer"
    )
    skill: Id | None = Field(default=None, description="Explain the mastery of this skill instead")
    method: str | None = Field(default=None, max_length=40, description="Default: the most faithful one for the model")


class Observed(BaseModel):
    state: str = Field(description="Keep this, and send it with the student's next request")
    answers: int


class Predicted(BaseModel):
    probabilities: list[float] = Field(description="In the order of the items")


class SkillMastery(BaseModel):
    skill: str
    probability: float
    attempts: int


class Mastery(BaseModel):
    mastery: list[SkillMastery]


class RecommendedItem(BaseModel):
    item: str
    probability: float
    skill: str | None
    mastery: float | None
    reason: str


class Recommended(BaseModel):
    recommendations: list[RecommendedItem]


class Explained(BaseModel):
    probability: float
    relevance: list[float] = Field(description="Of each earlier answer, oldest first")
    method: str


class ModelInformation(BaseModel):
    model: str
    fingerprint: str = Field(description="A state works only with the model that has the same fingerprint")
    version: str = Field(description="Of ktf")
    items: int
    skills: int
    settings: dict[str, Any]
    limits: dict[str, int]


class Health(BaseModel):
    status: str


class FieldError(BaseModel):
    loc: list[str | int] = Field(description="The path to the field")
    msg: str
    type: str = Field(description="`bad_state` means that the student's history must be replayed")


class Invalid(BaseModel):
    detail: list[FieldError]


class Refused(BaseModel):
    detail: str
