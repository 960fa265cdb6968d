"""No secret reaches a result, and the rest of a result stays as it was."""

import base64
import json
import random
import string
import textwrap
from types import SimpleNamespace
from urllib.parse import quote

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support.cli import Results

from dra_conformance import redaction
from dra_conformance.driver.profile import reading, record, secret_values
from dra_conformance.driver.profile.model import LoadedProfile, Profile
from dra_conformance.errors import UsageError
from dra_conformance.plugin.redacted_reports import redact_report
from dra_conformance.redaction import redact
from dra_conformance.redaction.finding import Secret
from dra_conformance.redaction.redactor import Redactor
from tools.checkout import CHECKOUT

TOKEN = "ghp_4Fz81LqWm0Xc7Rt2Vb9Ns5Kd3Hy6Pa1Ju8Ge"
KEY_LINES = [base64.b64encode(bytes(range(start, start + 240, 5))).decode() for start in (1, 2, 3)]
PEM = "\n".join(["-----BEGIN PRIVATE KEY-----", *KEY_LINES, "-----END PRIVATE KEY-----", ""])


def b64(text):
    return base64.b64encode(text.encode()).decode()


def profile(**fields):
    return Profile.model_validate({"driver": "gpu.example.com", "deviceClass": "gpu.example.com"} | fields)


def command(*arguments, **env):
    return {"launch": {"command": ["./driver", *arguments], "env": env}}


def values(**given):
    return {"launch": {"helm": {"chart": "chart", "values": given}}}


def hook(script):
    return {"hooks": {"setUp": script}}


def secret(**fields):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}} | fields


@pytest.fixture(autouse=True)
def no_secrets_yet(monkeypatch):
    monkeypatch.setattr(redaction, "_known", Redactor())


@pytest.fixture
def register(tmp_path):
    return lambda fields: secret_values.register(LoadedProfile(profile=profile(**fields), folder=tmp_path))


@pytest.mark.parametrize(
    ("fields", "value"),
    [
        (command(DB_PASS="hunter2"), "hunter2"),
        (command(DB_PASS="sesame"), "sesame"),
        (command(ANYTHING="correct horse battery"), "correct horse battery"),
        (command(ANYTHING="swordfish"), "swordfish"),
        (command(DSN="postgres://me:p%40ssw0rd@db.example.com/x"), "p@ssw0rd"),
        (command(HOOK=f"https://chat.example.com/services/{TOKEN}"), TOKEN),
        (command(ALERT_URL="https://hooks.example.com/SECRET"), "https://hooks.example.com/SECRET"),
        (command(ALERT_URL="https://hooks.example.com/SECRET?wait=1"), "https://hooks.example.com/SECRET?wait=1"),
        (hook("mysql -pab/Cd3f -e 'select 1'"), "ab/Cd3f"),
        (command(SYSFS="/srv/hidden/sys"), "/srv/hidden/sys"),
        (command(WHERE="$(NODE_NAME).lab.example"), ".lab.example"),
        (values(alerts="https://hooks.example.com/abc"), "https://hooks.example.com/abc"),
        (hook("mysql -psesame -e 'select 1'"), "sesame"),
        (hook("vendorctl unlock Open5esame"), "Open5esame"),
        ({"probe": {"command": ["smi --unlock sesame"]}}, "smi --unlock sesame"),
        ({"launch": {"helm": {"chart": "https://r.example.com/c.tgz?sv=1&sig=abc%2Bdefghi"}}}, "abc+defghi"),
        (command("--unlock=open-sesame"), "open-sesame"),
        (command("--token", "sesame"), "sesame"),
        (command(f"-p{TOKEN}"), TOKEN),
        (values(tls={"key": PEM}), KEY_LINES[1]),
        (values(tls={"key": b64(PEM)}), KEY_LINES[1]),
        (values(auth=b64("me:hunter2")), "hunter2"),
        (values(dockerconfigjson=json.dumps({"auths": {"r.example.com": {"auth": b64("me:hunter2")}}})), "hunter2"),
        (values(extraEnv=[{"name": "CLIENT_SECRET", "value": "sesame"}]), "sesame"),
        (values(image={"password": "sesame"}), "sesame"),
        (values(vendor={"account": 8812734455}), "8812734455"),
        (hook("curl -H 'Authorization: Bearer abc.def-ghi' localhost"), "abc.def-ghi"),
        (hook("curl -u me:hunter2 localhost"), "hunter2"),
        (hook('export API_KEY="two words"; vendorctl up'), "two words"),
        (hook(f"vendorctl login {TOKEN}"), TOKEN),
        ({"configs": {"valid": [{"licenseKey": "AAAA-BBBB"}]}}, "AAAA-BBBB"),
        ({"configs": {"expectations": [{"parameters": {"licenseKey": "AAAA-BBBB"}, "onNode": "x"}]}}, "AAAA-BBBB"),
        ({"configs": {"expectations": [{"parameters": {}, "inContainer": "smi -u me:hunter2"}]}}, "hunter2"),
        ({"probe": {"command": ["smi", "--password=sesame"]}}, "sesame"),
        ({"launch": {"helm": {"chart": "oci://me:hunter2@r.example.com/chart"}}}, "hunter2"),
    ],
)
def test_a_secret_of_the_profile_is_neither_recorded_nor_shown(register, fields, value):
    register(fields)

    assert value not in json.dumps(record.recorded(profile(**fields)))
    assert redact(f"it said {value} twice").startswith("it said [redacted: ")
    assert b64(value) not in redact(b64(value))


def test_settings_and_common_words_leave_results_alone(register):
    taint = {"key": "node-role.kubernetes.io/control-plane", "operator": "Exists", "effect": "NoSchedule"}
    chart = values(
        image={"repository": "r.example.com/gpu", "tag": "v1.2.3", "pullPolicy": "IfNotPresent"},
        tolerations=[taint],
        priorityClassName="system-node-critical",
        auth={"enabled": True, "password": "admin", "token": "failed", "key": "example", "pin": 1},
        secretName="login",
    )
    before = command(
        "--devices=8", "--kubeconfig=$(KUBECONFIG)", "-v", "5", CDI="/var/run/cdi", MODE="shared", LEVEL="debug", X=""
    )
    script = (
        "mkdir -p /tmp/logs; ip link add dratest0 type dummy; sha256sum --check $TOKEN_FILE; rm preparedClaims.json"
    )
    config = {"apiVersion": "gpu.example.com/v1alpha1", "sharing": {"strategy": "SpacePartitioning"}}
    register(chart | {"previous": before["launch"], "configs": {"valid": [config]}} | hook(script))
    text = (
        "failed: admin access to 1 of 8 devices of gpu.example.com is true by default; debug /var/run/cdi dratest0 "
        "r.example.com/gpu:v1.2.3 IfNotPresent NoSchedule system-node-critical SpacePartitioning login --devices=8 "
        "node-role.kubernetes.io/control-plane ./driver /tmp/logs shared preparedClaims.json"
    )

    assert redact(text) == text
    assert "admin" not in redact('PASSWORD=admin {"password": "admin"} --password admin')


def test_files_of_values_and_manifests_are_searched(register, tmp_path):
    (tmp_path / "objects/below").mkdir(parents=True)
    (tmp_path / "values.yaml").write_text("vendor:\r\n  account: 00123456\r\n", encoding="utf-16")
    listed = {"kind": "List", "items": [secret(data={"a": b64("first-one\n")}, stringData={"b": "second"})]}
    env = [{"name": "DB_PASS", "value": "third-one"}, {"name": "CDI_ROOT", "value": "/var/run/cdi"}]
    env.append({"name": "ALERTS", "value": "https://hooks.example.com/sixth"})
    pod = {"kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": [{"env": env}]}}
    (tmp_path / "objects/below/all.yaml").write_text(yaml.safe_dump_all([listed, None, pod]))
    (tmp_path / "objects/broken.yaml").write_text("kind: Secret\nstringData:\n  x: *fourth-one: [\n  y: *fifth-one")
    register({"launch": {"before": ["objects"], "helm": {"chart": "chart", "valuesFiles": ["values.yaml"]}}})

    shown = redact(f"00123456 first-one {b64('first-one' + chr(10))} second {b64('second')} third-one fifth-one")

    assert shown.count("[redacted: ") == 7
    assert redact("/var/run/cdi https://hooks.example.com/sixth") == "/var/run/cdi [redacted: Pod p, ALERTS]"


SPELLINGS = [
    str,
    repr,
    json.dumps,
    lambda value: json.dumps(json.dumps(value, ensure_ascii=False)),
    lambda value: repr(value.encode()),
    quote,
    b64,
]


@given(st.text(string.ascii_letters + string.digits + "!\"$&'/<\\é ", min_size=6), st.sampled_from(SPELLINGS))
def test_a_secret_is_found_however_it_is_quoted(middle, spell):
    value, redactor = f"Z{middle}7", Redactor()
    redactor.add(Secret("x", value))

    shown = redactor.redact(f"({spell(value)})")

    assert shown.strip("()b\\\"'") == "[redacted: x]" or shown == "(b'[redacted: x]')"
    assert redactor.redact(shown) == shown


@given(st.integers(0, len(TOKEN) - 12), st.integers(12, len(TOKEN)))
def test_what_a_cut_leaves_of_a_token_is_found(start, length):
    redactor = Redactor()
    redactor.add(Secret("x", TOKEN))

    assert redactor.redact(f"<{TOKEN[start : start + length]}>") == "<[redacted: x]>"


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_secret_is_found_within_longer_base64(user):
    redaction.register("open-sesame")

    assert len(redact(b64(f"{user}:open-sesame")).replace("[redacted: a credential]", "")) <= 10


def test_the_record_has_names_and_what_is_public():
    fields = command("--devices=8", "--site=berlin", "plain", LEVEL="debug") | hook("true; true") | {"sharing": False}

    shown = record.recorded(profile(**fields))

    assert shown.pop("digest")
    assert shown == {
        "driver": "gpu.example.com",
        "deviceClass": "gpu.example.com",
        "sharing": False,
        **command("--devices=8", "--site=***", "***", LEVEL="***") | hook("***"),
    }
    assert record.recorded(profile()) == profile().model_dump(exclude_defaults=True)


def test_the_record_has_no_query_no_variable_and_no_path_of_the_machine():
    chart = {"chart": "https://me:pw@r.example.com/team/c.tgz?X-Amz-Signature=1", "valuesFiles": ["~/v.yaml", "w.yaml"]}
    launch = {"helm": chart, "binaries": {"driver": ["/home/me/bin/plugin:/usr/bin/plugin", "../../lab/tool"]}}
    previous = {"command": ["/home/me/go/bin/plugin", "--v=2"], "env": {"COUNT": "8", "ON": "true"}}

    shown = record.recorded(profile(launch=launch, previous=previous, probe={"command": ["sh -c 'x y'"]}))

    assert shown["launch"] == {
        "helm": {"chart": "https://r.example.com/.../c.tgz", "valuesFiles": [".../v.yaml", "w.yaml"]},
        "binaries": {"driver": [".../plugin:/usr/bin/plugin", ".../tool"]},
    }
    assert shown["previous"] == {"command": [".../plugin", "--v=2"], "env": {"COUNT": "***", "ON": "***"}}
    assert shown["probe"] == {"command": ["***"]}


def test_no_urls_query_is_shown_even_if_nobody_has_registered_it():
    said = 'Get "https://r.example.com/c.tgz?sig=abc&x=1": EOF, and oci://a/b?c=d.'

    assert redact(said) == redact(redact(said)) == 'Get "https://r.example.com/c.tgz?***": EOF, and oci://a/b?***.'


@pytest.mark.parametrize("width", [76, 10**6], ids=["lines", "one line"])
def test_what_is_shown_of_a_large_secret_is_found(width):
    content = base64.b64encode(random.Random(1).randbytes(30_000)).decode()
    whole = "\n".join(textwrap.wrap(content, width))
    redaction.register(secret(stringData={"bundle": whole}))

    for shown in (whole, json.dumps(whole)[1:-1], content[76 * 50 : 76 * 51], b64(whole)[9000:9100]):
        assert redact(f"<{shown}>") == "<[redacted: Secret login, bundle]>"


def test_the_ids_of_findings_and_cases_are_never_redacted(register):
    register(command(STATE_FILE="checkpoint.json"))
    symptom = {"target": "checkpoint.json", "case": "checkpoint.json", "seen": "checkpoint.json"}
    report = SimpleNamespace(longrepr=None, sections=[], dra_observation={"symptoms": [symptom]})

    redact_report(report)

    assert report.dra_observation == {"symptoms": [symptom | {"seen": "[redacted: launch.env.STATE_FILE]"}]}


def test_a_new_field_is_safe_before_anyone_thinks_of_it(tmp_path):
    class Later(Profile):
        vendor: dict

    later = Later(driver="d", deviceClass="d", vendor={"account": ["swordfish"]})
    secret_values.register(LoadedProfile(profile=later, folder=tmp_path))

    assert record.recorded(later)["vendor"] == {"account": ["***"]}
    assert redact("swordfish") == "[redacted: vendor.account[0]]"


def test_the_record_tells_profiles_apart_but_not_their_tokens():
    def kept(**env):
        return record.recorded(profile(**command(**env)))

    assert kept(MODE="exclusive", TOKEN=TOKEN) == kept(MODE="exclusive", TOKEN=TOKEN[::-1])
    assert kept(URL="https://a.example/b?sig=1") == kept(URL="https://a.example/b?sig=2")
    assert kept(MODE="exclusive", TOKEN=TOKEN) != kept(MODE="time-sliced", TOKEN=TOKEN)


CHECKS = f"""
    import os, sys
    import pytest
    sys.path.insert(0, {str(CHECKOUT / "tests")!r})
    from support import stub_cluster
    from dra_conformance import check, redaction
    from dra_conformance.errors import HarnessError
    from dra_conformance.plugin import evidence, timeline

    SAID = os.environ["SAID"]
    stub_cluster.install_for_checks(pytest.MonkeyPatch())
    evidence.gather = lambda *_, **__: {{"driver-output.txt": SAID}}
    timeline.draw = lambda _: [{{"lane": "steps", "label": SAID, "at": 0}}]

    @pytest.fixture(autouse=True)
    def installed():
        redaction.register({{"kind": "Secret", "stringData": {{"made": SAID.split()[-1]}}}})

    @check("T-1", "Fails")
    def test_fails(cluster):
        print(SAID)
        raise AssertionError(SAID)

    @check("T-2", "Breaks")
    def test_breaks(cluster):
        raise HarnessError(SAID)

    @check("T-3", "Skips")
    def test_skips(cluster):
        pytest.skip(SAID)
"""


@pytest.mark.parametrize("options", [["-n0", "--alluredir=own"], ["-n2"]])
def test_no_file_and_no_line_of_a_run_has_a_secret(pytester, state, monkeypatch, options):
    hidden = ["hunter2", TOKEN, "made-by-the-chart"]
    monkeypatch.setenv("SAID", f"the driver failed with {' '.join(hidden)}")
    fields = values(db={"pass": "hunter2", "key": "failed"}) | hook(f"vendorctl login {TOKEN}")
    pytester.mkdir("chart")
    pytester.makefile(".yaml", profile=profile(**fields).model_dump_json(exclude_defaults=True))
    pytester.makepyfile(test_made_up=textwrap.dedent(CHECKS))
    pytester.makeconftest("import test_made_up")
    ours = ["--dra-backend=native", "--dra-out=out", "--dra-driver=profile.yaml", "--junitxml=own/junit.xml"]

    done = pytester.runpytest_subprocess("-pno:pytest-kind", "-rA", "--showlocals", *ours, *options)

    results = Results(pytester.path / "out")
    assert results.outcomes == {"T-1": "failed", "T-2": "error", "T-3": "skipped"}
    assert results.checks["T-2"]["reason"].startswith("the driver failed with [redacted: launch.helm.values.db.pass]")
    files = [file for folder in ("out", "own") for file in (pytester.path / folder).rglob("*") if file.is_file()]
    texts = {str(file): file.read_text() for file in files} | {"terminal": done.stdout.str() + done.stderr.str()}
    assert any(name.endswith("-attachment.txt") for name in texts)
    assert [(name, value) for name, text in texts.items() for value in hidden if value in text] == []


@pytest.mark.parametrize("typed", ["*hunter2", "!hunter2", "!hunter2!x", "!!int hunter2", "hunter2: x"])
def test_a_mistake_in_a_profile_does_not_quote_the_value(tmp_path, typed):
    (tmp_path / "p.yaml").write_text(f"launch:\n  helm:\n    values:\n      password: {typed}\n")

    with pytest.raises(UsageError, match=r"p\.yaml:4") as refusal:
        reading.load(tmp_path / "p.yaml")

    assert "hunter2" not in str(refusal.value)


def test_a_companion_is_recorded_as_the_driver_is(register):
    fields = command()
    fields["launch"]["companions"] = [command("--unlock=open-sesame", DB_PASS="hunter2")["launch"]]
    register(fields)

    shown = record.recorded(profile(**fields))["launch"]["companions"]

    assert shown == [command("--unlock=***", DB_PASS="***")["launch"]]
    assert redact("./driver open-sesame hunter2").count("[redacted: ") == 2


def test_of_patches_and_stand_ins_only_the_places_are_recorded(register):
    merge = "{kind: Secret, metadata: {name: licence}, stringData: {key: open-sesame}}"
    operations = "[{op: add, path: /data/password, value: swordfish}]"
    patches = [{"patch": merge}, {"patch": operations, "target": {"kind": "ConfigMap"}}]
    stand_in = command(DB_PASS="hunter2")["launch"] | {"ready": f"ping --token {TOKEN}"}
    fields = {"launch": {"manifests": ["."], "patches": patches}, "standIns": [stand_in]}
    register(fields)

    shown = record.recorded(profile(**fields))

    assert shown["launch"]["patches"] == [{"patch": "***"}, {"patch": "***", "target": {"kind": "ConfigMap"}}]
    assert shown["standIns"] == [command(DB_PASS="***")["launch"] | {"ready": "***"}]
    assert redact(f"open-sesame swordfish hunter2 {TOKEN}").count("[redacted: ") == 4
    assert redact("./driver Secret licence data.password") == "./driver Secret licence data.password"


def test_profiles_whose_patch_files_differ_are_told_apart():
    patched = profile(launch={"manifests": ["."], "patches": [{"path": "patch.yaml"}]})
    first, again, other = (record.recorded(patched, [text]) for text in ("path: /a", "path: /a", "path: /b"))
    assert first == again != other
