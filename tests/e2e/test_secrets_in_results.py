"""A real driver that prints all that it was given."""

import base64
import json

from tools.driver_run import run_driver

NAME = "vendor.example.com"
SECRETS = {"env": "hunter2", "argument": "open-sesame", "hook": "abc.def-ghi", "object": "in a Secret"}


def test_nothing_that_a_driver_prints_of_its_secrets_is_kept(tmp_path):
    encoded = base64.b64encode(SECRETS["object"].encode()).decode()
    login = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "data": {"x": encoded}}
    (tmp_path / "login.json").write_text(json.dumps(login))
    (tmp_path / "plugin").write_text(
        f'#!/bin/sh\necho "no firmware: $DB_PASS $*"; cat login.json /tmp/header; echo {encoded} | base64 -d; exit 7'
    )
    (tmp_path / "plugin").chmod(0o755)
    launch = {"command": ["./plugin", f"--unlock={SECRETS['argument']}"], "env": {"DB_PASS": SECRETS["env"]}}
    hooks = {"setUp": f"echo 'Authorization: Bearer {SECRETS['hook']}' > /tmp/header"}
    profile = {"driver": NAME, "deviceClass": NAME, "launch": launch | {"before": ["login.json"]}, "hooks": hooks}

    run = run_driver(profile, tmp_path, "REG-001", "LIFE-001", "-n2")

    assert run.code == 1, run.output
    reason = run.checks["REG-001"]["reason"]
    assert "no firmware: [redacted: launch.env.DB_PASS] --unlock=[redacted: launch.command[1]]" in reason
    assert (reason.count("[redacted: Secret login, x]"), reason.count("[redacted: hooks.setUp]")) == (2, 1)
    texts = [run.output, *(file.read_text() for file in (tmp_path / "out").rglob("*") if file.is_file())]
    assert [value for value in (*SECRETS.values(), encoded) if any(value in text for text in texts)] == []
