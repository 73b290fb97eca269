"""How far the model can be trusted, from its figures on held-out answers."""

from typing import Any

from ktf.data.sequences import Sequences
from ktf.data.vocabulary import UNKNOWN
from ktf.tracer import Tracer

_FEWEST_ANSWERS = 200
_LEAST_GAIN = 0.01  # in AUC, over item averages
_GOOD_AUC = 0.7
_GOOD_CALIBRATION = 0.05
_MOST_UNFAMILIAR = 0.2


def trust(tracer: Tracer, history: Sequences) -> dict[str, Any]:
    test, baseline = tracer.metrics["test"], tracer.metrics["baseline"]
    unfamiliar = float((history.questions["skills"][history.question, 0] == UNKNOWN).mean())
    return {
        "verdict": "unfamiliar" if unfamiliar > _MOST_UNFAMILIAR else _verdict(test, baseline),
        "model": tracer.name,
        "test": test,
        "baseline": baseline,
        "unfamiliar": unfamiliar,
    }


def _verdict(test: dict[str, Any], baseline: dict[str, Any]) -> str:
    if test["auc"] is None or test["answers"] < _FEWEST_ANSWERS:
        return "untested"
    if test["auc"] < max(baseline["auc"], 0.5) + _LEAST_GAIN:
        return "poor"
    return "good" if test["auc"] >= _GOOD_AUC and test["calibration_error"] <= _GOOD_CALIBRATION else "rough"
