"""`objrec serve`."""

import re
import signal
import socket
import subprocess
import sys

import httpx
import pytest


def test_it_serves_with_the_token_of_the_environment_until_it_is_interrupted(shop, monkeypatch):
    monkeypatch.setenv("OBJREC_TOKEN", "1.10,${x}")
    command = [sys.executable, "-m", "objrec_gpu", "serve", "shop", "port=0", "top=2", "device=cpu"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server, open("photos/rice.png", "rb") as file:
        try:
            url = re.search(r"http://127.0.0.1:\d+/", server.stderr.readline())[0]
            with httpx.Client(base_url=url, timeout=100, trust_env=False) as client:
                assert client.get("/api/index").status_code == 401
                answer = client.post("/api/query", files={"image": file}, headers={"authorization": "Bearer 1.10,${x}"})
        finally:
            server.send_signal(signal.SIGINT)
        assert "Traceback" not in server.stderr.read() and server.wait() == 0
    assert answer.json()["hits"][0]["label"] == "rice" and len(answer.json()["hits"]) == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["shop", "host=0.0.0.0"], "OBJREC_TOKEN"),
        (["shop", "host=::", "token="], "OBJREC_TOKEN"),
        (["shop", "names=[shop.example]"], "OBJREC_TOKEN"),
        (["shop", "token=two words"], "no space"),
        (["shop", "port=70000"], "out of range"),
        (["shop", "box=[0,0,9,9]"], "not of serve"),
        (["photos"], "not an objrec index"),
    ],
)
def test_a_wrong_call_is_refused(objrec, shop, monkeypatch, arguments, cause):
    monkeypatch.delenv("OBJREC_TOKEN", raising=False)
    code, _, err = objrec("serve", *arguments)
    assert code == 2 and cause in err


def test_a_port_that_is_taken_is_named(objrec, shop):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        code, _, err = objrec("serve", "shop", f"port={(port := taken.getsockname()[1])}")
    assert code == 1 and f"port {port}: Address already in use" in err
