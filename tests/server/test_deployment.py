"""The examples of the deployment guide, and `ktf serve` as a process."""

import json
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

CLIENT, SAVED_MODEL = re.findall(
    r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs" / "deployment.md").read_text("utf-8"), re.DOTALL
)


def stops_listening(port):
    for _ in range(600):
        try:
            socket.create_connection(("127.0.0.1", port)).close()
        except ConnectionError:
            return True
        time.sleep(0.05)
    return False


def test_the_worked_client_and_then_sigterm(run_folder, trained, monkeypatch):
    monkeypatch.setenv("KTF_TOKEN", "secret")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    command = [sys.executable, "-m", "ktf", "serve", run_folder, "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:(\d+)", server.stdout.readline())
            monkeypatch.setenv("KTF_URL", address[0])
            exec(CLIENT, example := {})
            learner, offline = example["learner"], trained("dkt").start(example["learner"].history)
            expected = offline.predict(["q2", "q3"])
            assert example["chances"] == pytest.approx(expected, abs=1e-4)
            assert example["best"]["item"] == offline.recommend(1)[0].item
            learner.state = learner.state[:-8]
            assert learner.ask("predict", items=["q2", "q3"])["probabilities"] == pytest.approx(expected, abs=1e-4)

            # The server's "100 Continue" shows that this request is in flight.
            body, port = b'{"items": ["q1"]}', int(address[1])
            head = "POST /predict?private HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer secret\r\n"
            head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\nExpect: 100-continue\r\n\r\n"
            with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
                connection.sendall(head.encode())
                assert connection.recv(100).startswith(b"HTTP/1.1 100")
                server.terminate()
                assert stops_listening(port)
                connection.sendall(body)
                reply = connection.makefile("rb").read()
            assert reply.startswith(b"HTTP/1.1 200") and b"probabilities" in reply
            assert (server.wait(30), server.stdout.read()) == (0, "")
        finally:
            server.kill()


def test_the_saved_model_example_runs_without_ktf(run_folder, trained, command, tmp_path):
    assert command("export", run_folder, f"--output={tmp_path / 'models' / 'ktf'}", "--versioned")[0] == 0
    script = f"import sys, json\nsys.modules['ktf'] = None\n{SAVED_MODEL}\n"
    script += "print(json.dumps([whole.numpy().tolist(), coming.numpy().tolist()]))"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    whole, coming = json.loads(done.stdout.splitlines()[-1])
    log = pd.DataFrame({"student": "s", "item": ["q1", "q2"], "skills": [[], ["skill2"]], "correct": [1, 0]})
    np.testing.assert_allclose(whole[0], trained("dkt").predict(log)["probability"], atol=1e-4)
    np.testing.assert_allclose(coming[0], trained("dkt").start(log).predict(["q2", "q3"]), atol=1e-4)
