"""Which checks the options ask for: of the catalogue for `run`, and of those collected for plain pytest."""

import shlex

from dra_conformance.catalogue import checks
from dra_conformance.catalogue.checks import Check
from dra_conformance.errors import UsageError
from dra_conformance.options.table import RunOptions
from dra_conformance.plugin.own_checks import Found


def checks_for(words: list[str], options: RunOptions, own: Found | None = None) -> list[Check]:
    """`words` are suites and ids, and `own` is what was found in the paths beside them."""
    if options.quick:
        others = [word for word in words if word.lower() != checks.CONFORMANCE]
        words = [*(check.id for check in checks.catalogue() if check.quick), *others]
    own = own or Found()
    selected = [one for one in own.checks if options.slow or not one.slow or one.id in own.named]
    if words or options.features or not own.checks:
        selected += [
            one for one in checks.select(words, slow=options.slow, features=options.features) if one not in selected
        ]
    if not selected:
        where = f"about {', '.join(options.features)}" if options.features else "in those paths"
        raise UsageError(f"Only slow checks are {where}. Add --slow.")
    return share_of(selected, options)


def runs_unnamed(check: Check, options: RunOptions) -> bool:
    """Whether a check runs that pytest found in a folder or a file."""
    if check.slow and not options.slow:
        return False
    if check.feature and options.features:
        return any(name.lower() in (check.feature, *check.exercises) for name in options.features)
    return check.quick or not (check.feature and options.quick)


def share_of(selected: list[Check], options: RunOptions) -> list[Check]:
    """This shard's checks, in the catalogue's order. Refuses the options that do not go with them."""
    number, shards = options.shard
    share = sorted(selected, key=_place)[number - 1 :: shards]
    if not share:
        raise UsageError(f"Shard {number} of {shards} has no checks.")
    checks.require_provers(options.expect_closed, share)
    if options.steps and not explores(share):
        raise UsageError("--steps goes with the chaos suite.")
    if options.case is not None and not (len(share) == 1 and share[0].is_sweep):
        raise UsageError("--case goes with the id of one sweep, as in: run FILE-001 --case=CASE")
    return share


def flags_to_repeat(check: Check, options: RunOptions) -> list[str]:
    """What `run` needs to repeat this check, beyond what it needs for any."""
    flags = [
        f"--expect-closed={name}" for name in dict.fromkeys(options.expect_closed) if name in (check.id, *check.gaps)
    ]
    is_seeded = check.suite == checks.CHAOS or (check.suite == checks.ALLOCATION and options.shuffle)
    flags += [f"--seed={options.seed}"] if is_seeded else []
    flags += [f"--steps={shlex.quote(options.steps)}"] if check.suite == checks.CHAOS and options.steps else []
    return flags + ([f"--worlds={options.worlds}"] if check.suite == checks.ALLOCATION else [])


def explores(selected: list[Check]) -> bool:
    return any(check.suite == checks.CHAOS for check in selected)


def _place(check: Check) -> tuple[int, tuple[int, str]]:
    """A user's own suites come last."""
    return (*checks.SUITES, check.suite).index(check.suite), checks.position(check.id)
