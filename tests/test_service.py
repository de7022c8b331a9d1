"""The example service, under gunicorn on loopback."""

import http.client
import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import ROOT

TEXT = "Mira Holt left Oslo."


@pytest.fixture(scope="module")
def post():
    pytest.importorskip("flask")
    pytest.importorskip("gunicorn")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        server = subprocess.Popen(
            [sys.executable, "-m", "gunicorn", "--bind", f"fd://{listener.fileno()}"],
            cwd=ROOT / "examples" / "service",
            env=os.environ | {"WEB_CONCURRENCY": "2"},
            pass_fds=[listener.fileno()],
        )

    def send(path, body, **headers):
        connection = http.client.HTTPConnection(*address, timeout=60)
        connection.request(
            "POST", path, json.dumps(body) if isinstance(body, dict) else body, headers
        )
        with connection.getresponse() as reply:
            return reply.status, json.load(reply)

    yield send
    server.terminate()
    server.wait()


def test_forked_workers_answer_as_the_library_does(post, ner):
    expected = [pytest.approx(span, abs=1e-4) for span in ner.tag(TEXT).to_dict()["spans"]]
    with ThreadPoolExecutor(4) as clients:
        for status, result in clients.map(lambda _: post("/tag", {"text": TEXT}), range(20)):
            assert (status, result["spans"]) == (200, expected)


def test_several_texts_are_masked(post):
    texts = [f"{TEXT} Write to mira@example.org.", ""]
    masked = [{"text": "<PER_1> left <LOC_1>. Write to <EMAIL_1>."}, {"text": ""}]
    assert post("/mask", {"texts": texts}) == (200, masked)


@pytest.mark.parametrize("body", [b"{", b"[]", b"[" * 5000, {"text": 1}, {"texts": [None]}])
def test_a_bad_request_is_told_so(body, post):
    status, result = post("/tag", body)
    assert status == 400 and result["error"]


def test_a_large_request_is_refused_before_it_is_read(post):
    assert post("/tag", b"", **{"Content-Length": "1000001"})[0] == 413
    assert post("/tag", {"texts": [""] * 10_001})[0] == 413
