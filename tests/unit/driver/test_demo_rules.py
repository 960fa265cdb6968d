"""A demo reaches only the node and the devices under test, and each container is judged by what it names."""

import json
import subprocess
import time
from dataclasses import replace

import pytest
from support.demos import DRIVER, SETTING, claim, device_class, opaque, pod, template, workload

from dra_conformance.driver.demos import confining, delivery
from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.devices.container_edits import DEVICE_NODE, LINK, MOUNT, VARIABLE, Edit
from dra_conformance.driver.profile.model import Profile
from dra_conformance.kube import manifest
from dra_conformance.workloads.specs import IDLE, affinity_to

PROFILE = Profile.model_validate({"driver": DRIVER, "deviceClass": DRIVER, "claim": {"selector": "safe"}})
NARROWED = [{"cel": {"expression": f'device.driver == "{DRIVER}"'}}, {"cel": {"expression": "safe"}}]
OWN = {"cel": {"expression": "own"}}


def confined(written, setting=SETTING):
    (made,) = confining.confined_pods(written, setting)
    return made


def test_every_request_and_subrequest_gets_the_selector_first():
    written = template()
    written["spec"]["spec"]["devices"]["requests"].append(
        {
            "name": "list",
            "firstAvailable": [{"name": name, "deviceClassName": name, "selectors": [OWN]} for name in "ab"],
        }
    )

    first, second = confining.confined_claim(written, PROFILE, {"b": "copy"})["spec"]["spec"]["devices"]["requests"]

    assert first["exactly"]["selectors"] == NARROWED
    assert [(one["deviceClassName"], one["selectors"]) for one in second["firstAvailable"]] == [
        ("a", [*NARROWED, OWN]),
        ("copy", [*NARROWED, OWN]),
    ]


def test_a_claim_brings_no_allocation_or_finalizer():
    written = claim() | {"status": {"reservedFor": []}}
    written["metadata"] |= {"finalizers": ["example.com/stay"], "namespace": "kube-system"}

    made = confining.confined_claim(written, PROFILE, {})

    assert (made["metadata"], "status" in made) == ({"name": "gpu-demo"}, False)


def test_an_extended_resource_is_served_only_by_a_narrowed_copy_of_its_class():
    original = device_class("gpu", selectors=[OWN], extendedResourceName="example.com/gpu")
    written = pod(claims={}, container={"resources": {"limits": {"example.com/gpu": 2, "cpu": 1}}})

    made = confined(written, replace(SETTING, extended_resources={"example.com/gpu": "run/0"}))

    assert made["spec"]["containers"][0]["resources"] == {"limits": {"run/0": 2, "cpu": 1}}
    assert confining.confined_class(original, PROFILE) == {"selectors": [*NARROWED, OWN]}
    assert confining.without_devices(made["spec"])["containers"][0]["resources"] == {"limits": {"cpu": 1}}


def test_a_pod_gets_nothing_of_the_host_or_of_others():
    risky = [
        "hostNetwork",
        "hostPID",
        "nodeName",
        "priorityClassName",
        "serviceAccountName",
        "runtimeClassName",
        "newField",
    ]
    container = {
        "image": "at-hand",
        "command": ["run"],
        "ports": [{"hostPort": 80}],
        "securityContext": {"privileged": True, "runAsUser": 7},
        "volumeMounts": [{"name": "dev", "mountPath": "/dev"}],
    }
    volumes = [{"name": "dev", "hostPath": {"path": "/dev"}}, {"name": "disk", "persistentVolumeClaim": {}}]
    written = pod(container=container, volumes=volumes, affinity={"podAntiAffinity": {}}, **dict.fromkeys(risky, "x"))
    notes = {"cdi.k8s.io/x": "example.com/gpu=all", "k8s.v1.cni.cncf.io/networks": "vf", "net.example.com/mode": "a"}
    written["metadata"]["annotations"] = notes

    made = confined(written)

    assert not [word for word in (*risky, "host", "privileged", "disk", "/dev") if word in json.dumps(made)]
    assert made["metadata"]["annotations"] == {"net.example.com/mode": "a"}
    assert made["spec"]["affinity"] == affinity_to(["node-1"])
    assert made["spec"]["containers"][0]["securityContext"] == {"runAsUser": 7}


def test_each_term_of_its_own_affinity_is_kept_to_the_node():
    made = confined(pod(affinity=affinity_to(["node-2", "node-3"])))

    terms = made["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    assert [term["matchFields"][-1]["values"] for term in terms["nodeSelectorTerms"]] == [["node-1"]] * 2


@pytest.mark.parametrize(
    ("written", "count"),
    [
        (workload("Deployment", pod(), replicas=3), 3),
        (workload("StatefulSet", pod(), replicas=0), 1),
        (workload("Deployment", pod(), replicas=500), 8),
        (workload("Job", pod(), parallelism=4, completions=2), 2),
        (workload("DaemonSet", pod()), 1),
        (workload("Job", pod(), parallelism=2) | {"kind": "CronJob"}, 2),
    ],
)
def test_a_controller_gives_the_pods_that_run_at_once(written, count):
    if written["kind"] == "CronJob":
        written["spec"] = {"jobTemplate": {"spec": written["spec"]}}

    assert len({one["metadata"]["name"] for one in confining.confined_pods(written, SETTING)}) == count


def test_a_replaced_image_takes_its_command_and_probes_along():
    written = {"command": ["nvidia-smi"], "livenessProbe": {}, "env": [{"name": "PATH", "value": "/opt"}]}

    (made,) = confined(pod(container=written))["spec"]["containers"]

    assert (made["image"], made["command"], made["env"]) == ("stand-in", ["sh", "-c", IDLE], [])
    assert "livenessProbe" not in made


def test_a_container_outlives_its_own_command_and_keeps_the_exit_code(tmp_path):
    written = {"image": "at-hand", "command": ["sh", "-c"], "args": ["exit 3"]}
    (made,), code = confined(pod(container=written))["spec"]["containers"], tmp_path / "code"
    command = [word.replace(confining.EXIT_CODE_FILE, str(code)).replace("2147483647", "5") for word in made["command"]]

    with subprocess.Popen(command) as container:
        while container.poll() is None and not (code.exists() and code.read_text()):
            time.sleep(0.01)
        assert (code.read_text(), container.poll()) == ("3\n", None)
        container.terminate()

    assert (confining.runs_own_command(made), container.returncode) == (True, 0)


def test_a_field_that_the_api_server_drops_is_noticed():
    sent, stored = claim(adminAccess=True, tolerations=[], count=1), claim(allocationMode="ExactCount", count=1)

    assert list(manifest.dropped_fields(sent, stored)) == ["adminAccess"]


def allocated(name, **devices):
    results = tuple({"request": request, "pool": "node", "device": device} for request, device in devices.items())
    return ClaimRef("namespace", name, results=results)


@pytest.mark.parametrize(
    ("uses", "devices"),
    [
        ([{"name": "left"}, {"name": "right"}], ["gpu-0, gpu-1", "gpu-2"]),
        ([{"name": "left", "request": "b"}], ["gpu-1"]),
        ([{"name": "left", "request": "b"}, {"name": "left", "request": "a"}], ["gpu-0, gpu-1"]),
        ([], []),
    ],
)
def test_a_container_is_owed_the_requests_that_it_names(uses, devices):
    claims = {"one": allocated("one", **{"a": "gpu-0", "b/sub": "gpu-1"}), "made": allocated("made", a="gpu-2")}
    seen = pod(claims={"left": "one"})
    seen["status"] = {"resourceClaimStatuses": [{"name": "right", "resourceClaimName": "made"}]}

    parts = delivery.named_by({"name": "main", "resources": {"claims": uses}}, seen, claims)

    assert [part.devices_in_words for part in parts] == devices


def test_a_container_is_owed_its_own_extended_resources():
    mappings = [{"containerName": name, "requestName": name} for name in "ab"]
    seen = pod(claims={}) | {
        "status": {"extendedResourceClaimStatus": {"resourceClaimName": "x", "requestMappings": mappings}}
    }

    (part,) = delivery.named_by({"name": "b"}, seen, {"x": allocated("x", a="gpu-0", b="gpu-1")})

    assert part.devices_in_words == "gpu-1"


def test_what_the_pod_itself_sets_is_not_taken_for_the_drivers():
    peer, scratch, device = Edit(VARIABLE, "PEER", "gpu-1"), Edit(MOUNT, "/scratch", "/"), Edit(VARIABLE, "GPU", "0")
    container = {"env": [{"name": "PEER"}, {"name": "GPU"}], "volumeMounts": [{"mountPath": "/scratch/"}]}

    assert delivery.without_own(frozenset({peer, scratch, device}), container, frozenset({device})) == {device}


def test_containers_may_share_what_is_named_after_their_claims_and_requests():
    card = Edit(DEVICE_NODE, "/dev/card1")
    alike = {
        Edit(MOUNT, "/v1/<claim>/x"),
        Edit(VARIABLE, "REQUEST_FIRST", "1"),
        Edit(LINK, "eth1"),
        Edit(VARIABLE, "A", "b"),
    }

    assert delivery.of_devices(frozenset({card, *alike}), ["first"]) == {card}


def test_a_request_for_several_devices_splits_into_valid_claims_for_one():
    own, other = opaque({"a": 1}) | {"requests": ["device", "more"]}, opaque({"b": 2}) | {"requests": ["more"]}
    spec = claim(allocationMode="All")["spec"]
    spec["devices"] |= {"config": [own, other], "constraints": [{"requests": ["more"]}]}
    results = tuple({"request": "device", "pool": "node", "device": name} for name in ("gpu-0", "gpu-1"))

    singles = delivery.one_by_one(ClaimRef("ns", "all", results=results, spec=spec, config=(own, other)), "device")

    wanted = claim(allocationMode="ExactCount", count=1)["spec"]["devices"] | {
        "config": [own | {"requests": ["device"]}]
    }
    assert [(one.devices_in_words, one.spec["devices"]) for one in singles] == [("gpu-0", wanted), ("gpu-1", wanted)]
    assert list(singles[0].config) == wanted["config"]
