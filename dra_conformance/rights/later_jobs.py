"""The workloads of the driver that run at some later time: CronJobs, and the hooks of an upgrade or an uninstall."""

from dra_conformance.driver.launch import accounts
from dra_conformance.driver.launch.helm import HelmRelease
from dra_conformance.driver.launch.packaged import HOOK
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.kube.kinds import Kind
from dra_conformance.verdict.rights import Account
from dra_conformance.workloads import pod_templates

_CRON_JOB = Kind("batch/v1", "CronJob", "cronjobs")
_AT_INSTALL = {"pre-install", "post-install"}


def by_account(client: NodeClient) -> dict[Account, str]:
    """One for each account, in words."""
    found = {}
    for job in client.api.all(_CRON_JOB):
        spec = job["spec"]["jobTemplate"]["spec"]["template"]["spec"]
        found[accounts.account_of(job | {"spec": spec})] = f"CronJob {job['metadata']['name']}"
    launch = client.profile.launch
    if launch and launch.helm:
        for hook in HelmRelease(client.cluster.handle, launch.helm.release, launch.namespace, lambda: None).hooks():
            metadata = hook["metadata"]
            events = {event.strip() for event in metadata["annotations"][HOOK].split(",")}
            if (template := pod_templates.template_of(hook)) and not events & _AT_INSTALL:
                pod = template | {"metadata": {"namespace": metadata.get("namespace") or launch.namespace}}
                found[accounts.account_of(pod)] = f"a {min(events)} hook"
    return found
