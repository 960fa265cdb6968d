"""Deals out the nodes of one cluster to checks that do nothing beyond their nodes."""

from collections import Counter
from collections.abc import Sequence

from dra_conformance.catalogue.needs import Needs


class NodeLeases:
    def __init__(self) -> None:
        self._users: Counter[str] = Counter()
        self._exclusive: set[str] = set()

    def take(self, nodes: Sequence[str], needs: Needs) -> list[str]:
        """Empty if too few are free."""
        free = [node for node in nodes if node not in self._exclusive and not (needs.exclusive and self._users[node])]
        # Sharers crowd together, which leaves whole nodes for the others.
        taken = sorted(free, key=lambda node: -self._users[node])[: needs.nodes]
        if len(taken) < needs.nodes:
            return []
        self._users.update(taken)
        self._exclusive.update(taken if needs.exclusive else ())
        return taken

    def give_back(self, nodes: Sequence[str]) -> None:
        self._users -= Counter(nodes)
        self._exclusive.difference_update(nodes)
