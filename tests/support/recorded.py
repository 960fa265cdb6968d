"""What clusters/versions.yaml says that a check must show."""

from dra_conformance.cluster import versions
from dra_conformance.cluster.toolchain import kubernetes


def recorded_outcome(check, version):
    features = versions.requirements(version)
    if versions.refusal(check.needs.features, version, features):
        return "skipped"
    if check.needs.upgrades and not kubernetes.release_before(version):
        return "skipped"
    return "known-gap" if check.wants and versions.gaps()[check.wants].is_open_in(version, features) else "passed"


def may_show_gap(check, version):
    """Also true where the record is unsure, as it is of a race."""
    return bool(check.wants) and versions.gaps()[check.wants].may_be_open_in(version, versions.requirements(version))
