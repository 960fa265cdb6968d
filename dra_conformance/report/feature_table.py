"""The statements of several runs side by side, for every format."""

from dra_conformance.verdict.model import FeatureResult, Statement


def facts(statements: list[Statement]) -> list[tuple[str, list[str]]]:
    """What was tested, with a cell for each run."""
    columns = [statement.facts(short=True) for statement in statements]
    labels = dict.fromkeys(label for column in sorted(columns, key=len, reverse=True) for label in column)
    return [(label, [column.get(label, "") for column in columns]) for label in labels]


def features(statements: list[Statement]) -> list[tuple[str, list[FeatureResult]]]:
    """A run that does not know a feature has not tested it."""
    columns = [{feature.name: feature for feature in statement.features} for statement in statements]
    return [
        (name, [column.get(name) or FeatureResult(name=name, status="not-tested") for column in columns])
        for name in dict.fromkeys(name for column in columns for name in column)
    ]
