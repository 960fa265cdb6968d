"""What clusters/versions.yaml says that a check must show."""

from dra_conformance.cluster import versions


def recorded_outcome(check, version):
    features = versions.requirements(version)
    if versions.refusal(check.needs.features, version, features):
        return "skipped"
    return "known-gap" if check.wants and versions.gaps()[check.wants].is_open_in(version, features) else "passed"
