"""Rules for the ResourceSlices of one driver. Each returns what is wrong, as text."""

from collections import Counter, defaultdict

from dra_conformance.kube.kinds import Object


def _pools(slices: list[Object]) -> dict[str, list[Object]]:
    pools = defaultdict(list)
    for found in slices:
        pools[found["spec"]["pool"]["name"]].append(found["spec"])
    return pools


def _newest(specs: list[Object]) -> list[Object]:
    """The scheduler reads only a pool's highest generation."""
    generation = max(spec["pool"]["generation"] for spec in specs)
    return [spec for spec in specs if spec["pool"]["generation"] == generation]


def repeated_devices(slices: list[Object]) -> list[str]:
    return [
        f"pool {pool} lists {name} {count} times"
        for pool, specs in _pools(slices).items()
        for name, count in Counter(
            device["name"] for spec in _newest(specs) for device in spec.get("devices") or []
        ).items()
        if count > 1
    ]


def wrong_slice_counts(slices: list[Object]) -> list[str]:
    problems = []
    for pool, specs in _pools(slices).items():
        current = _newest(specs)
        stated = sorted({spec["pool"]["resourceSliceCount"] for spec in current})
        if stated != [len(current)]:
            problems.append(f"pool {pool} has {len(current)} slices, and resourceSliceCount says {stated}")
    return problems


def mixed_generations(slices: list[Object]) -> list[str]:
    generations = {
        pool: sorted({spec["pool"]["generation"] for spec in specs}) for pool, specs in _pools(slices).items()
    }
    return [f"pool {pool} has slices of generations {found}" for pool, found in generations.items() if len(found) > 1]
