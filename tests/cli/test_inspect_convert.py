import json
import subprocess
import sys

import pytest


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "answers.csv"
    path.write_text("user,question,skill,score\ns1,=q1,add,80\ns1,=q1,carry,80\ns2,q2,Add,90\ns2,q3,add,\n,q2,add,10\n")
    return path


def test_inspect(log, command):
    status, output, _ = command("inspect", log, "--pass_mark=60", "--json")
    summary = json.loads(output)
    counts = {"students": 2, "items": 3, "skills": 3, "answers": 2, "correct": 2, "joined": 1, "dropped": 1}
    assert (status, summary["layout"], summary["unanswered"]) == (0, "native", 1)
    assert {name: summary[name] for name in counts} == counts
    assert summary["dropped_reasons"] == {"no student": 1}
    text = command("inspect", log, "--pass_mark=60")[1]
    for words in ("One class only", "Very few students", "mostly unseen", "'add' and 'Add'", "a row for each skill"):
        assert words in text


def test_healthy_log_has_no_warnings(simulation, command, tmp_path):
    simulation.log.to_parquet(tmp_path / "log")
    assert json.loads(command("inspect", tmp_path / "log", "--json")[1])["warnings"] == []


def test_convert(log, command, tmp_path):
    status, output, progress = command("convert", log, "--pass_mark=85", f"--output={tmp_path}/native.csv")
    assert (status, output) == (0, "")
    assert "Rows dropped (no student): 1." in progress
    expected = "student,item,skills,correct,time\ns1,'=q1,add~~carry,0,\ns2,q2,Add,1,\ns2,q3,add,,\n"
    assert (tmp_path / "native.csv").read_text() == expected


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("inpsect LOG", "Did you mean inspect"),
        ("inspect LOG --pass=60", "Did you mean --pass_mark"),
        ("convert LOG --ouput=x.csv", "Did you mean --output"),
        ("inspect", "LOG"),
        ("inspect LOG stray", "stray"),
        ("inspect LOG", "--pass_mark"),
        ("inspect LOG --pass_mark=60 --columns=pupil:user", "Choose from: student"),
        ("inspect missing.csv", "does not exist"),
        ("convert LOG --pass_mark=60 --output LOG", "overwrite the input"),
    ],
)
def test_mistakes_give_one_message(words, message, log, command):
    before = log.read_text()
    status, output, error = command(*(log if word == "LOG" else word for word in words.split()))
    assert (status, output, error.count("\n"), log.read_text()) == (2, "", 1, before)
    assert message in error


def test_text_cannot_control_the_terminal(log, command):
    log.write_text("[red]kid\x1b[2J,item,correct\ns,q,1\n")
    output = command("inspect", log, "--columns=student:[red]kid\x1b[2J")[1]
    assert r"[red]kid\x1b[2J" in output


@pytest.mark.parametrize(
    ("words", "heavy"), [("--help", "pandas"), ("inspect answers.csv --pass_mark=1", "tensorflow")]
)
def test_commands_import_only_what_they_need(words, heavy, log):
    call = [sys.executable, "-X", "importtime", "-m", "ktf", *words.split()]
    result = subprocess.run(call, capture_output=True, text=True, check=True, cwd=log.parent)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "ktf.cli" in imported
    assert not imported & {heavy, "keras", "sklearn"}
