"""Metrics, prediction and mastery, through the API."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference

import ktf
from ktf.evaluation import metrics


def test_figures_match_scikit_learn():
    rng = np.random.default_rng(0)
    probability = rng.uniform(0.01, 0.99, 5000).round(2)
    correct = (rng.random(5000) < probability**2).astype(np.int8)
    found = metrics.figures(correct, probability)
    assert found["log_loss"] == pytest.approx(reference.log_loss(correct, probability))
    assert found["rmse"] == pytest.approx(reference.root_mean_squared_error(correct, probability))
    assert found["accuracy"] == pytest.approx(reference.accuracy_score(correct, probability >= 0.5))
    assert found["calibration_error"] == pytest.approx(1 / 6, abs=0.015)


def test_the_interval_matches_a_plain_bootstrap_of_students():
    rng = np.random.default_rng(0)
    probability = rng.random((40, 100))
    correct = (rng.random((40, 100)) < np.where(np.arange(40)[:, None] % 2, probability, 0.5)).astype(np.int8)
    samples = (rng.integers(40, size=40) for _ in range(400))
    plain = [reference.roc_auc_score(correct[rows].ravel(), probability[rows].ravel()) for rows in samples]
    found = metrics.full_figures(correct.ravel(), probability.ravel(), np.arange(4000) // 100)["auc_interval"]
    np.testing.assert_allclose(found, np.quantile(plain, [0.025, 0.975]), atol=0.01)


def test_all_answers_but_each_students_first_are_scored():
    correct = np.array([-1, 1, 0, -1, 1, -1, 1], np.int8)
    assert metrics.scored(correct, np.array([0, 5, 6, 7])).tolist() == [False, False, True, False, True, False, False]


@pytest.mark.parametrize("name", ["hybrid", "sakt"])
def test_answers_in_a_bundle_do_not_know_each_other(name, trained, simulation):
    log = simulation.log.head(40).assign(bundle=(np.arange(40) // 3).astype(str))
    together = trained(name).predict(log)["probability"]
    for row in (0, 2, 4, 29, 39):
        alone = log.iloc[[*range(row // 3 * 3), row]].drop(columns="bundle")
        assert trained(name).predict(alone)["probability"].iloc[-1] == pytest.approx(together[row], abs=1e-5)


def test_a_recurrent_model_remembers_past_its_window_and_a_windowed_one_sees_half_or_more(trained):
    log = ktf.simulate(students=1, answers=700, skills=5, items=30).log

    def moves(name, changed, watched):
        flipped = log.assign(correct=log["correct"].where(log.index != changed, 1 - log["correct"]))
        return (
            abs(np.subtract(*(trained(name).predict(each)["probability"][watched] for each in (log, flipped)))) > 1e-6
        )

    assert moves("dkt", 511, 513)
    assert moves("hybrid", 5, 699)
    assert [moves("sakt", changed, 36) for changed in (23, 24, 35, 36)] == [False, True, True, False]


def test_mastery_follows_the_truth_better_than_a_running_average(trained, simulation):
    averages = simulation.log.assign(skill=simulation.log["skills"].list[0].astype("str")).groupby(
        ["student", "skill"]
    )["correct"]
    table = (
        trained("hybrid")
        .mastery(simulation.log)
        .merge(simulation.mastery(), on=["student", "skill"], suffixes=("", "_true"))
    )
    table = table.merge(averages.agg(["mean", "size"]).reset_index(), on=["student", "skill"])
    assert (table["attempts"] == table["size"]).all()
    errors = {name: ((table[name] - table["probability_true"]) ** 2).mean() for name in ("probability", "mean")}
    assert errors["probability"] < 0.6 * errors["mean"]


def test_mastery_at_a_date_leaves_out_later_answers(trained, simulation):
    log, at = simulation.log.head(200), "2026-01-05"
    early = log[log["time"] <= pd.Timestamp(at, tz="UTC")]
    pd.testing.assert_frame_equal(trained("hybrid").mastery(log, at), trained("hybrid").mastery(early, at), atol=1e-6)
    with pytest.raises(ktf.UserError, match="time"):
        trained("hybrid").mastery(log.drop(columns="time"), at)


def test_outputs_use_the_users_ids_even_unseen_ones(trained):
    log = pd.DataFrame(
        {
            "student": ["007", "007", "新"],
            "item": ["q1", "new", "q2"],
            "skills": ["skill1", "=new", ""],
            "correct": [1, 0, None],
        }
    )
    assert trained("dkt").predict(log)[["student", "item"]].values.tolist() == [
        ["007", "q1"],
        ["007", "new"],
        ["新", "q2"],
    ]
    practised = trained("dkt").mastery(log, practised_only=True)
    assert practised[["student", "skill", "attempts"]].values.tolist() == [["007", "skill1", 1], ["007", "=new", 1]]
    assert len(trained("dkt").mastery(log)) == 2 * 6


def test_a_log_without_skills_takes_them_from_the_model(trained, simulation):
    log = simulation.log.head(80)
    for method in (trained("dkt").predict, trained("dkt").mastery):
        pd.testing.assert_frame_equal(method(log), method(log.drop(columns="skills")))


def test_breakdowns_add_up(trained):
    log = ktf.simulate(students=30, answers=30, skills=5, items=35, seed=1).log
    figures = trained("dkt").evaluate(log.assign(student="new " + log["student"]))
    for part in ("by_skill", "by_history"):
        assert sum(row["answers"] for row in figures[part]) == figures["answers"] == 30 * 29
    later = log[log.groupby("student").cumcount() > 0]
    assert figures["unseen_items"]["answers"] == later["item"].str[1:].astype(int).gt(30).sum()
