import os
from functools import cache
from pathlib import Path

import pytest

import ktf

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def benchmarks_dir():
    folder = Path(os.environ.get("KTF_DATA_DIR", SHARED / "data" / "benchmarks"))
    if not (folder / "assist2009").is_dir():
        pytest.skip("the benchmarks are not on this machine")
    return folder


@pytest.fixture(scope="session")
def simulation():
    return ktf.simulate(students=250, answers=40, skills=5, items=30)


@pytest.fixture(scope="session")
def trained(simulation):
    """`trained(name)` is a small model of the simulated students, fitted once and shared: do not change it."""
    from ktf import models

    @cache
    def fit(name):
        small = {"size": 20} if "size" in models.find(name).Config.model_fields else {}
        return ktf.Tracer(name, epochs=4, learning_rate=0.01, window=24, **small).fit(simulation.log)

    return fit


@pytest.fixture(scope="session")
def run_folder(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared") / "run"
    trained("dkt").save(folder)
    return folder


@pytest.fixture
def command(capsys):
    """`command("predict", ...)` runs ktf in this process, and gives its exit status, output and error output."""
    from ktf.cli import main

    def run(*words):
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run
