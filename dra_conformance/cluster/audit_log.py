"""The audit log of a cluster that the run starts."""

from pathlib import Path

from dra_conformance.paths import data_dir

# Whatever a native node's agent starts is this user, and nothing else is. The policy names it too.
NODE_USER = "dra-conformance-node"
# For the namespace of the agents on kind. The policy names it, to leave their reads out.
AGENTS_OF_KIND = "of-kind"
# It is read by line number, so it must not be rotated.
_MOST_MEGABYTES = 100_000


def policy() -> str:
    return (data_dir("clusters") / "audit-policy.yaml").read_text()


def api_server_flags(policy_file: Path | str, log_file: Path | str) -> dict[str, str]:
    return {
        "audit-policy-file": str(policy_file),
        "audit-log-path": str(log_file),
        "audit-log-maxsize": str(_MOST_MEGABYTES),
    }
