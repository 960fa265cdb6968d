"""The scheduler's configuration file, for settings that have no flag."""

import json


def with_binding_timeout(seconds: int, kubeconfig: str) -> str:
    """The scheduler ignores its --kubeconfig and --leader-elect once it has a file."""
    plugin = {"name": "DynamicResources", "args": {"bindingTimeout": f"{seconds}s"}}
    return json.dumps(
        {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": kubeconfig},
            "leaderElection": {"leaderElect": False},
            "profiles": [{"schedulerName": "default-scheduler", "pluginConfig": [plugin]}],
        }
    )
