"""schemathesis against the server's own description."""

import re
import subprocess
import sys

HOOKS = """
import pathlib
import schemathesis

@schemathesis.hook
def before_call(context, case, kwargs):
    if not isinstance(case.body, dict):
        return
    if case.body.get("method") in ("deep", "embedding"):  # they would download a network
        case.body["method"] = "mns"
    if "image" in case.body and len(repr(case.body)) % 2:  # random bytes never get past the decoder
        case.body["image"] = pathlib.Path("picture.png").read_bytes()
"""


def test_no_request_gets_a_server_error_or_an_answer_that_is_not_described(client, picture, tmp_path, monkeypatch):
    (tmp_path / "hooks.py").write_text(HOOKS)
    (tmp_path / "picture.png").write_bytes(picture(0))
    monkeypatch.setenv("SCHEMATHESIS_HOOKS", "hooks")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{client.base_url}openapi.json", "--checks", checks]
    command += ["--seed", "1", "--max-examples", "25", "--phases", "coverage,fuzzing", "--request-timeout", "200"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert int(re.search(r"(\d+) generated", run.stdout)[1]) > 300
