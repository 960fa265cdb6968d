"""Profiles as people save them, and the mistakes that they make."""

import codecs
import json
import re
import shutil

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.driver.launch.executables import built_for
from dra_conformance.driver.profile import model, reading
from dra_conformance.errors import UsageError
from tools.checkout import CHECKOUT
from tools.real_drivers.table import BUILDS

HEAD = "driver: gpu.example.com\ndeviceClass: gpu.example.com\n"
PLAIN = HEAD + "launch:\n  command: [/bin/sh, -c, 'true']\n  env: {COUNT: '8'}\n"


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    file = tmp_path_factory.mktemp("profiles") / "p.yaml"

    def write_and_load(content):
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return reading.load(file).profile

    return write_and_load


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + PLAIN.encode(),
        PLAIN.encode("utf-16"),
        PLAIN.replace("\n", "\r\n"),
        "---\n" + PLAIN,
        "# note\n---\n" + PLAIN + "...\n",
        PLAIN + "---\n",
        PLAIN.replace("'8'", "8").replace("'true'", "true"),
        PLAIN + "hooks:\n  # setUp: nothing yet\n",
        json.dumps(yaml.safe_load(PLAIN)),
        json.dumps(yaml.safe_load(PLAIN), indent="\t"),
        f"\t{json.dumps(yaml.safe_load(PLAIN))}\n\t\n",
    ],
)
def test_every_way_of_saving_reads_the_same(load, saved):
    assert load(saved) == load(PLAIN)


def test_env_values_and_arguments_stay_as_typed(load):
    launch = load(HEAD + "launch:\n  command: [/bin/sh, 010]\n  env: {A: 1.10, B: no, C: 0x1F, D: , 1: 1:30}\n").launch
    assert launch.command[1] == "010"
    assert launch.env == {"A": "1.10", "B": "no", "C": "0x1F", "D": "", "1": "1:30"}


def test_opaque_configs_keep_their_types(load):
    profile = load(HEAD + "configs:\n  valid: [{count: 4, 'on': true, since: 2024-01-02, none: null}]\n")
    assert profile.configs.valid == [{"count": 4, "on": True, "since": "2024-01-02", "none": None}]


def test_addresses_are_text(load):
    values = "launch: {helm: {chart: 'oci://a/b', values: {mac: 52:54:00:12:34:56}}}\n"
    profile = load(HEAD + values + "configs:\n  valid:\n    - pciAddress: 0000:17:00.1\n")
    assert profile.configs.valid == [{"pciAddress": "0000:17:00.1"}]
    assert profile.launch.helm.values == {"mac": "52:54:00:12:34:56"}


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("driver: a.b\ndeviceclass: a.b\n", 2, "Did you mean deviceClass?"),
        (HEAD + "launch:\n  comand: [x]\n", 4, "Did you mean command?"),
        (HEAD + "command: [x]\n", 3, "Did you mean launch.command?"),
        (HEAD + "launch:\n  command: ./plugin --flag\n", 4, "must be a list"),
        (HEAD + "launch:\n  command: [./absent]\n", 4, "relative to the profile"),
        (HEAD + "launch:\n  command: [/etc/passwd]\n", 4, "not executable"),
        (HEAD + "launch:\n  command: [/bin/sh]\n  manifests: [.]\n", 3, "exactly one of"),
        (HEAD + "launch:\n  manifests:\n    - .\n    - absent.yaml\n", 6, "does not exist"),
        (HEAD + "driver: again\n", 3, "given twice, first on line 1"),
        (HEAD + "waivers:\n  - check: rpc-015\n    reason: later\n", 4, "Did you mean RPC-015?"),
        (HEAD + "waivers:\n  - {check: RPC-015, reason: ' '}\n", 4, "must not be blank"),
        (HEAD + "delivery: magic\n", 3, "'cdi', 'nri' or 'both'"),
        (HEAD + "statePaths: [/]\n", 3, "the driver's alone"),
        (HEAD + "hooks: {breakDevice: x}\n", 3, "go together"),
        (HEAD + "launch:\n\tcommand: [x]\n", 4, "Indent with spaces"),
        (HEAD.replace(" ", "\N{NO-BREAK SPACE}", 1), 2, "Line 1 has a no-break space"),
        (HEAD + "---\n" + HEAD, 4, "second YAML document"),
        (HEAD + "probe: !!python/object/apply:os.getcwd []\n", 3, "takes a leading ! for a tag"),
        (HEAD + "claim:\n  selector: ! device.attributes['a.b'].inProduction\n", 4, "Put the value in quotes"),
        (HEAD + "claim:\n  selector: !device.inProduction\n", 4, "Put the value in quotes"),
        (HEAD + "claim:\n  selector: null\n", 4, "claim.selector: it is empty"),
        (HEAD + "claim:\n  selector:\n", 4, "claim.selector: it is empty"),
        (HEAD + "configs:\n  valid:\n    - {x: 1, y: 2}\n", 5, "the key y is not that text"),
        ('driver: a"b\ndeviceClass: a\n', 1, "not a DNS subdomain"),
        (HEAD.encode() + b"# caf\xe9\n", 3, "not UTF-8"),
        ("", 1, "`dra-conformance init` writes one"),
        (HEAD + "# " + "x" * 300_000, 1, "at most 256,000 bytes"),
        (HEAD + "claim: " + "[" * 500, 3, "levels deep"),
        (HEAD + "claim: " + "[" * 50_000, 3, "nest"),
        (HEAD + "claim: &loop {template: *loop}\n", 3, "aliases included"),
        (
            HEAD + "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30)),
            None,
            "aliases",
        ),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_mistake_gets_its_file_line_and_cause(load, text, line, words):
    with pytest.raises(UsageError) as refusal:
        load(text)
    assert re.search(rf"p\.yaml:{line or '[0-9]+'}: .*{re.escape(words)}", str(refusal.value))


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["command", "env", "helm", "chart", "template", "devices", "x"]), inner, max_size=3
        )
    ),
    max_leaves=6,
)


@given(st.sampled_from([field.alias for field in model.Profile.model_fields.values()]), VALUES)
def test_any_value_in_any_field_loads_or_is_refused_with_a_line(load, field, value):
    try:
        outcome = load(json.dumps({"driver": "a.b", "deviceClass": "a.b", field: value})).driver
    except UsageError as refusal:
        outcome = re.match(r".*p\.yaml:1: ", str(refusal))
    assert outcome


@given(st.text(alphabet="ab:-[]{}&*!<'\"#|>?%\n\t 1", max_size=30))
def test_any_text_is_refused_with_a_line(load, text):
    with pytest.raises(UsageError, match=r"p\.yaml:\d+: "):
        load(text)


def test_init_writes_a_valid_profile_and_never_overwrites(cli):
    cli("init", "--driver-name=fpga.example.org").expect(0)
    assert "fpga.example.org" in cli("validate", "profile.yaml").expect(0).stdout
    cli("init").expect_error(2, "exists")


def test_inits_comments_mention_every_field(cli):
    template = cli("init", "-").expect(0).stdout
    for part in (model.Profile, model.ClaimShape, model.Configs, model.Probe, model.Hooks):
        assert [field.alias for field in part.model_fields.values() if f"{field.alias}:" not in template] == []


def test_the_published_schema_is_current():
    assert json.loads((CHECKOUT / "docs/profile.schema.json").read_text()) == model.json_schema()


@pytest.mark.parametrize("example", sorted(CHECKOUT.glob("examples/profiles/*.yaml")), ids=lambda path: path.name)
def test_the_examples_are_valid(example, tmp_path, monkeypatch):
    on_path = ("dranet", "dra-example-kubeletplugin", "dracpu", "tpu-dra-kubeletplugin", "kubelet-gpu-plugin")
    for program in (*on_path, "python3"):
        (tmp_path / program).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    beside = shutil.copytree(CHECKOUT / "examples", tmp_path / "examples") / "profiles"
    for path in (path for build in BUILDS if build.profile == example.stem for path in build.files):
        (beside / path).parent.mkdir(parents=True, exist_ok=True)
        (beside / path).touch(0o755)
    assert reading.load(beside / example.name).profile.launch


@pytest.mark.parametrize(
    ("header", "system"),
    [
        (b"\x7fELF\x02\x01" + bytes(12) + b"\xb7\x00", "linux/arm64"),
        (b"\x7fELF\x02\x01" + bytes(12) + b"\x3e\x00", "linux/amd64"),
        (b"\xcf\xfa\xed\xfe" + bytes(16), "macOS"),
        (b"#!/bin/sh\n", None),
    ],
)
def test_the_system_that_a_program_is_for(header, system):
    assert built_for(header) == system


def test_other_device_classes_are_read_as_the_profiles_own_fields(tmp_path):
    file = tmp_path / "profile.yaml"
    start = "driver: a.test\ndeviceClass: gpus\notherDeviceClasses:\n"
    file.write_text(start + "- vfio\n- {name: nics, probe: {command: [sleep, 1]}, configs: {valid: [{mtu: 9000}]}}\n")

    vfio, nics = reading.parse(file).other_device_classes

    assert (vfio.name, nics.probe.command, nics.configs.valid) == ("vfio", ["sleep", "1"], [{"mtu": 9000}])
    for lines, words in (("- {name: nics, prob: {}}\n", "Did you mean probe"), ("- gpus\n", "named twice")):
        file.write_text(start + lines)
        with pytest.raises(UsageError, match=words):
            reading.parse(file)
