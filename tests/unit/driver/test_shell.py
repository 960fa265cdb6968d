"""Which programs a container's command starts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.driver.launch import shell
from dra_conformance.driver.launch.container_commands import ContainerCommands


def started(script, *arguments, **variables):
    return [call.word for call in shell.calls(["sh", "-c", script, *arguments], variables, lambda _: None)][1:]


@pytest.mark.parametrize(
    ("script", "programs"),
    [
        ("plugin -v $(LEVEL)", ["plugin"]),
        ("set -eu\n# it's not this; nor this\nexec /bin/plugin --a=b#c", ["/bin/plugin"]),
        ('A=1 B="x y" env -u C D=2 timeout -s KILL 5s plugin', ["env", "timeout", "plugin"]),
        ('if [ "$A" = true ]; then\n cp a b\nelif x; then y\nelse exec plugin\nfi', ["cp", "x", "y", "plugin"]),
        ('case "$A" in\n one|two) first ;;\n (*) second;;\nesac\nthird', ["first", "second", "third"]),
        ("for a in b c; do first $a; done; until second; do :; done", ["first", "second"]),
        ("[[ -n $A && b == c ]] && (( n > 1 )) || first", ["first"]),
        ("say() { echo $1 >&2; }\nfunction other { first; }\nsay a; other", ["first"]),
        ("cat >/etc/a <<'END'\nit's: no program\nEND\nplugin 2>&1 </dev/null &\nwait", ["cat", "plugin"]),
        ('flags=(--a --b); X="$(date "+%s; x")"; plugin \\\n --c "${flags[@]}"', ["plugin"]),
        ('export BIN=/opt/bin\nexec "${BIN}/plugin"; ${UNSET:-other}; $UNKNOWN', ["/opt/bin/plugin", "other"]),
        ("bash -euo pipefail -c 'first | second'", ["bash", "first", "second"]),
        ("command -v first\r\n. /lib/common.sh\r\nsecond\r\n", ["/lib/common.sh", "second"]),
        ("python3 -u /app/main.py; python3 -m module", ["python3", "/app/main.py"]),
    ],
)
def test_the_programs_of_a_script(script, programs):
    assert started(script) == programs


def test_a_program_in_the_arguments_or_the_environment():
    assert started('exec "$@"', "--", "plugin", "-v") == ["plugin"]
    assert started("$(FIRST); $SECOND", FIRST="a", SECOND="b") == ["a", "b"]


@given(st.text("ab $(){}[]<>|&;'\"`\\#=\n!-") | st.text())
def test_any_text_is_read_to_its_end(script):
    calls = shell.calls(["/a"], {}, lambda _: f"#!/bin/sh\n/a\n{script}".encode())
    assert [call.word for call in calls[:2]] == ["/a", "/bin/sh"]


@pytest.mark.parametrize(
    ("mount", "volume"),
    [
        ({"mountPath": "/scripts"}, {"configMap": {"name": "c", "items": [{"key": "key", "path": "run.sh"}]}}),
        (
            {"mountPath": "/scripts/run.sh", "subPath": "key"},
            {"projected": {"sources": [{"configMap": {"name": "c"}}]}},
        ),
    ],
)
def test_a_script_in_a_config_map_is_read_and_is_not_the_images(mount, volume):
    container = {"command": ["/scripts/run.sh"], "volumeMounts": [{"name": "v"} | mount]}
    bodies = [{"kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"key": "#!/bin/bash\nexec plugin"}}]
    commands = ContainerCommands(container, {"volumes": [{"name": "v"} | volume]}, bodies)

    assert [call.word for call in commands.calls(commands.own_command([]), lambda _: None)] == ["/bin/bash", "plugin"]
