"""`--component-flag`, short of a running cluster."""

from types import SimpleNamespace

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.catalogue.needs import Settings
from dra_conformance.cluster import backends, refused_flags
from dra_conformance.cluster.kind import definition
from dra_conformance.errors import UsageError
from dra_conformance.options.table import ClusterOptions
from dra_conformance.options.values import COMPONENTS, ComponentFlag, parse_component_flags


def test_a_flag_has_several_spellings_and_the_last_value_counts():
    flags = parse_component_flags(["kubelet:v=1", "kubelet:--v=4", "kube-scheduler:-contention_profiling"])

    assert list(map(str, flags)) == ["kube-scheduler:contention-profiling=true", "kubelet:v=4"]


@given(st.sampled_from(COMPONENTS), st.text(st.characters(exclude_characters="\n\0")))
def test_any_value_survives_the_rerun_command(component, value):
    flag = ComponentFlag(component, "vmodule", value)

    assert parse_component_flags([str(flag)]) == (flag,)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("v=5", "COMPONENT:FLAG=VALUE"),
        ("kubelet:", "COMPONENT:FLAG=VALUE"),
        ("scheduler:v=5", "Did you mean kube-scheduler"),
        ("kubelet:feature_gates=A=true", "Use --feature-gates"),
        ("kube-scheduler:config=x", "cannot set --config"),
    ],
)
def test_a_mistake_is_named(text, words):
    with pytest.raises(UsageError, match=words):
        parse_component_flags([text])


@pytest.mark.parametrize(
    ("log", "flags"),
    [
        ("Error: unknown flag: --nope", {"nope": "1"}),
        ('Error: invalid argument "x" for "-v, --v" flag', {"v": "x"}),
        (r'E0103 run.go:72] "command failed" err="\"zork\" is not in the list of known controllers"', {"c": "*,zork"}),
        ('E0103 run.go:72] "command failed" err="authorization-mode is not valid"', {"authorization-mode": "Foo"}),
    ],
)
def test_a_complaint_is_put_on_the_flag_that_it_names_and_on_no_other(log, flags):
    with pytest.raises(UsageError, match="kubelet refuses --component-flag"):
        refused_flags.raise_if_in(log, "kubelet", flags)
    refused_flags.raise_if_in(f'I0103 FLAG: --max-pods="5"\n{log}', "kubelet", {"max-pods": "5"})


def test_a_kept_cluster_hands_its_flags_on_and_takes_no_others():
    had, other = parse_component_flags(["kubelet:v=4"]), parse_component_flags(["kubelet:v=5"])
    kept = SimpleNamespace(backend="native", asked_kubernetes=None, asked_gates={}, details={}, component_flags=had)

    for given_flags in ((), had):
        options = ClusterOptions(kept="dev", component_flags=given_flags)
        assert backends._options_of_kept(options, kept).component_flags == had
    with pytest.raises(UsageError, match="dev was started with --component-flag=kubelet:v=4"):
        backends._options_of_kept(ClusterOptions(kept="dev", component_flags=other), kept)


def test_kind_gets_each_flag_once_and_a_check_keeps_its_own_setting():
    flags = {
        "kubelet": {"v": "4"},
        "kube-scheduler": {"v": "10"},
        "kube-apiserver": {"runtime-config": "mine/v1=true"},
        "kube-controller-manager": {"terminated-pod-gc-threshold": "9"},
    }
    parts = definition.KindParts({name: {} for name in COMPONENTS}, ["ours/v1"], flags=flags)

    config = yaml.safe_load(definition.render(Settings(pod_gc_threshold=1), parts))

    patches = list(map(yaml.safe_load, config["kubeadmConfigPatches"]))

    def values(section, name, key="extraArgs"):
        return [found for patch in patches if (found := patch.get(section, {}).get(key, {}).get(name))]

    assert values("scheduler", "v") == ["10"]
    assert values("nodeRegistration", "v", "kubeletExtraArgs") == ["4"]
    assert values("apiServer", "runtime-config") == ["ours/v1=true,mine/v1=true"]
    assert values("controllerManager", "terminated-pod-gc-threshold") == ["1"]
