"""`recommend` against random choice, on simulated students whose true abilities are known.

python benchmarks/recommending.py

A model learns from one group of students. Each of the others then practises, from the same start and with the same
luck, once on the top recommendation and once on random items. What practice teaches is an assumption, so there are two.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit

import ktf
from ktf import models
from ktf.cli.output import print_table
from ktf.live.recommending import TARGET
from ktf.live.state import RECENT_ITEMS

TRAINING_STUDENTS, SKILLS, ITEMS = 1000, 10, 300
# The ability gained from one answer, given the chance that it had.
LESSONS = {
    "every answer teaches alike": lambda chance: 0.15,
    "items near an even chance teach most": lambda chance: 0.15 * 4 * chance * (1 - chance),
}


def practise(choose, lesson, student, ability, bank, start, luck):
    """One student's figures after an answer a minute, as many as there are in `luck`."""
    names, skill_of, difficulty = bank["item"].tolist(), pd.factorize(bank["skill"])[0], bank["difficulty"].to_numpy()

    def mastery():
        return np.bincount(skill_of, expit(ability[skill_of] + learned[skill_of] - difficulty)) / np.bincount(skill_of)

    learned, items, chances, on_weak = np.zeros(SKILLS), [], [], []
    for step, draw in enumerate(luck, 1):
        now = start + 60 * step
        item = names.index(choose(student, now))
        skill = skill_of[item]
        chance = expit(ability[skill] + learned[skill] - difficulty[item])
        on_weak.append(mastery()[skill] < np.median(mastery()))
        student.observe(names[item], draw < chance, time=now)
        learned[skill] += lesson(chance) * np.exp(-learned[skill] / 3)
        items.append(item)
        chances.append(chance)
    return {
        "distance of the true chance from the target": np.abs(np.array(chances) - TARGET).mean(),
        "share of items with a true chance under 0.4": np.less(chances, 0.4).mean(),
        "share of items from the weaker half of skills": np.mean(on_weak),
        "share of items repeated": np.mean([item in items[:n][-RECENT_ITEMS:] for n, item in enumerate(items)]),
        "final mastery, mean of skills": mastery().mean(),
        "final mastery, weakest skill": mastery().min(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=models.DEFAULT)
    parser.add_argument("--students", type=int, default=100)
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    world = ktf.simulate(TRAINING_STUDENTS + args.students, skills=SKILLS, items=ITEMS, seed=args.seed)
    histories = [rows for _, rows in world.log.groupby("student", sort=False)]
    tracer = ktf.Tracer(args.model, seed=args.seed).fit(pd.concat(histories[:TRAINING_STUDENTS]))
    rng = np.random.default_rng(args.seed)
    policies = {
        "recommend": lambda student, now: student.recommend(1, time=now)[0].item,
        "random": lambda student, now: world.items["item"].iloc[rng.integers(ITEMS)],
    }
    for title, lesson in LESSONS.items():
        figures = {name: [] for name in policies}
        for history, ability in zip(histories[TRAINING_STUDENTS:], world.ability[TRAINING_STUDENTS:], strict=True):
            student, start, luck = tracer.start(history), history["time"].max().timestamp(), rng.random(args.steps)
            for name, choose in policies.items():
                figures[name].append(practise(choose, lesson, student.copy(), ability, world.items, start, luck))
        ours, random = (pd.DataFrame(rows) for rows in figures.values())
        gain = ours - random
        table = {
            "recommend": ours.mean(),
            "random": random.mean(),
            "difference": gain.mean(),
            "± 95%": 1.96 * gain.sem(),
        }
        print_table(pd.DataFrame(table).reset_index(names="measure"), f"{tracer.name}, where {title}")


if __name__ == "__main__":
    main()
