"""Who may ask, how much, and what the server lets out."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import islice

import pytest
from prometheus_client.parser import text_string_to_metric_families

from ktf.live import Student
from ktf.server import limits

JSON = {"Content-Type": "application/json"}


@pytest.fixture
def binds(monkeypatch):
    """The hosts that would be looked up for binding. No socket is made."""
    hosts = []

    def refuse(host, *_, **__):
        hosts.append(host)
        raise OSError("stopped by the test")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.delenv("KTF_TOKEN", raising=False)
    return hosts


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "0", "192.0.2.1", "localhost.invalid", "127.0.0.1.invalid"])
def test_other_addresses_need_a_token(command, binds, monkeypatch, host):
    status, _, message = command("serve", "run", f"--host={host}")
    assert (status, binds) == (2, []) and "KTF_TOKEN" in message
    monkeypatch.setenv("KTF_TOKEN", "")
    assert (command("serve", "run", f"--host={host}")[0], binds) == (2, [])
    monkeypatch.setenv("KTF_TOKEN", "secret")
    command("serve", "run", f"--host={host}")
    assert binds == [host]


def test_the_default_address_is_loopback(command, binds):
    command("serve", "run")
    assert binds == ["127.0.0.1"]


def test_a_taken_port_is_one_message(command, client):
    status, _, message = command("serve", "run", f"--port={client.base_url.port}")
    assert status == 2 and f"port {client.base_url.port}" in message


def test_a_token_guards_all_but_health_and_docs(serving):
    with serving("secret") as client:
        for given in (b"", b"Bearer", b"Bearer secre", b"Basic secret", b"Bearer \xe9"):
            headers = {"Authorization": given}
            assert client.post("/mastery", json={}, headers=headers).status_code == 401
            assert client.get("/model", headers=headers).status_code == 401
            assert client.get("/metrics", headers=headers).status_code == 401
        assert client.post("/mastery", json={}, headers={"Authorization": "Bearer secret", "Host": "ktf"}).is_success
        assert all(client.get(path).is_success for path in ("/health", "/docs", "/docs-assets/swagger-ui.css"))
        assert client.get("/openapi.json").json()["paths"]["/mastery"]["post"]["security"] == [{"token": []}]


@pytest.mark.parametrize(("host", "status"), [("localhost:1", 200), ("[::1]:1", 200), ("page.invalid", 403)])
def test_without_a_token_the_host_header_must_be_loopback(client, host, status):
    assert client.get("/model", headers={"Host": host}).status_code == status


def test_a_large_body_is_refused_with_or_without_a_length(client):
    body = b"{}".ljust(limits.MAX_BODY_BYTES)
    assert client.post("/mastery", content=body, headers=JSON).status_code == 200
    for content in (body + b" ", iter([body, b" "])):
        assert client.post("/mastery", content=content, headers=JSON).status_code == 413


def test_a_stalled_body_gives_up_its_place(client, monkeypatch):
    monkeypatch.setattr(limits, "BODY_SECONDS", 0.05)
    with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=30) as connection:
        connection.sendall(b"POST /mastery HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{")
        assert connection.recv(100).startswith(b"HTTP/1.1 408")


@pytest.mark.parametrize("limit", [{"MAX_PENDING": 2, "WAIT_SECONDS": 60}, {"WAIT_SECONDS": 0.05}])
def test_overload_is_refused_while_the_work_is_still_stuck(client, monkeypatch, limit):
    released, real = threading.Event(), Student.predict
    monkeypatch.setattr(Student, "predict", lambda *given: released.wait(30) and real(*given))
    for name, value in limit.items():
        monkeypatch.setattr(limits, name, value)
    with ThreadPoolExecutor(6) as threads:
        replies = as_completed([threads.submit(client.post, "/predict", json={"items": ["q1"]}) for _ in range(6)])
        refused = [reply.result() for reply in islice(replies, 4)]
        health = client.get("/health")
        released.set()
        assert [reply.result().status_code for reply in replies] == [200, 200]
    assert {(reply.status_code, reply.headers["Retry-After"]) for reply in refused} == {(503, "1")}
    assert health.is_success and client.post("/predict", json={"items": ["q1"]}).is_success


def test_a_fault_is_logged_without_its_message(client, monkeypatch, caplog):
    monkeypatch.setattr(Student, "predict", lambda self, items, *_: {}[items[0]])
    reply = client.post("/predict", json={"items": ["private"]})
    assert reply.status_code == 500 and "KeyError in /predict" in caplog.text
    assert "private" not in caplog.text + reply.text


def test_metrics_count_requests_and_hold_no_ids(serving):
    with serving() as client:
        client.post("/predict", json={"items": ["private"]})
        client.post("/predict?student=private", json={})
        client.get("/private")
        text = client.get("/metrics").text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    counts = {tuple(sample.labels.values()): sample.value for sample in samples if sample.name == "ktf_requests_total"}
    assert counts == {("/predict", "200"): 1, ("/predict", "422"): 1, ("other", "404"): 1}
    assert "private" not in text
