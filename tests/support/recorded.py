"""What clusters/versions.yaml says that a check must show."""

from dra_conformance.cluster import versions
from dra_conformance.cluster.toolchain import kubernetes


def recorded_outcome(check, version):
    features = versions.requirements(version)
    if versions.refusal(check.needs.features, version, features):
        return "skipped"
    if check.needs.upgrades and not kubernetes.release_before(version):
        return "skipped"
    is_open = any(versions.gaps()[gap].is_open_in(version, features) for gap in check.gaps)
    return "known-gap" if is_open else "passed"


def may_show_gap(check, version):
    """Also true where the record is unsure, as it is of a race."""
    return any(versions.gaps()[gap].may_be_open_in(version, versions.requirements(version)) for gap in check.gaps)
