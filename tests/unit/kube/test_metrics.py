"""The Prometheus text format."""

from dra_conformance.kube.metrics import samples

TEXT = r"""# HELP calls How many there were.
# TYPE calls counter
calls{code="200",path="/a{b},c=\"d\" \\n\n"} 1e+06
calls 2 1700000000000
calls{} +Inf
calls{code="500"} many
calls_total{code="200"} 3
other_calls 4
"""


def test_the_samples_of_one_metric_and_no_other():
    assert samples(TEXT, "calls") == [
        ({"code": "200", "path": '/a{b},c="d" \\n\n'}, 1_000_000),
        ({}, 2),
        ({}, float("inf")),
    ]
    assert samples("<html>", "calls") == []
