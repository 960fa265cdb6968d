"""`known-failures`: write what a run found into a profile, so that only new failures fail the job."""

from pathlib import Path
from typing import Annotated

import typer

from dra_conformance.errors import UsageError
from dra_conformance.text import printable


def known_failures(
    runs: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Results. Several are merged.")],
    profile: Annotated[
        Path | None, typer.Option("--driver", metavar="PROFILE", help="Write the list here. Without it, it is printed.")
    ] = None,
) -> None:
    """List a run's failures as the profile's knownFailures. Entries that are there keep their reasons."""
    from dra_conformance.driver.profile import editing, reading
    from dra_conformance.report import known_failures as listing
    from dra_conformance.report import merge, older, stored

    whole = merge.merge([stored.load(path).report for path in runs])
    drivers = {run.driver for run in whole.merged or [whole.environment]}
    if None in drivers or len(drivers) > 1:
        raise UsageError("These are not the results of one driver. Give those of `run --driver PROFILE`.")
    if any(map(older.lacks_findings, whole.checks)):
        raise UsageError("These results are of an older version, and do not name their findings. Run the suite again.")
    if profile is None:
        print(printable(editing.section(listing.entries(whole))), end="")
        return
    before = reading.parse(profile)
    if drivers != {before.driver}:
        raise UsageError(f"{profile} is for {before.driver}, and the results are of {drivers.pop()}.")
    entries = listing.entries(whole, [entry.model_dump() for entry in before.known_failures])
    editing.write_known_failures(profile, entries)
    new = [entry["check"] for entry in entries if all(entry["check"] != one.check for one in before.known_failures)]
    advice = f" Give each new one its reason: {', '.join(new)}." if new else ""
    print(printable(f"{profile} now lists {len(entries)} known failure{'s' * (len(entries) != 1)}.{advice}"))
