"""Defects of the controller. None shows unless it is killed or cut off, but for the last."""

import os
import re
import sys
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from fake_driver.controller.attacher import CLAIM_LABEL, FINALIZER, SLICES, Attacher, finalizers_of, records_of
from node_common.api import NodeApiError


class MarksWorkDoneFirst(Attacher):
    def is_attached(self, claim: Any) -> bool:
        return FINALIZER in finalizers_of(claim)


class DropsFailedWrite(Attacher):
    def retries(self, error: NodeApiError) -> bool:
        return False


class IgnoresFailedCondition(Attacher):
    needs = ("no_finalizer",)
    _tried: frozenset[str] = frozenset()

    def set_condition(self, claim: Any) -> None:
        if (uid := claim["metadata"]["uid"]) not in self._tried:
            self._tried |= {uid}
            with suppress(NodeApiError):
                super().set_condition(claim)


class CreatesTwice(Attacher):
    """It looks for the record first, but the repeat of a create does not."""

    def create_record(self, claim: Any) -> None:
        if not self.api.request("GET", self._own(claim))["items"]:
            metadata = {"generateName": "record-", "labels": {CLAIM_LABEL: claim["metadata"]["uid"]}}
            self.api.request("POST", records_of(claim), {"metadata": metadata})

    def delete_record(self, claim: Any) -> None:
        self.api.request("DELETE", self._own(claim))

    def _own(self, claim: Any) -> str:
        return f"{records_of(claim)}?labelSelector={CLAIM_LABEL}%3D{claim['metadata']['uid']}"


class PublishesTwice(Attacher):
    def begin(self) -> None:
        listed = self.api.request("GET", f"{SLICES}?fieldSelector=spec.driver%3D{self.driver}")["items"]
        if not any(found["spec"].get("allNodes") for found in listed):
            self.api.request("POST", SLICES, self.slice({"generateName": "fabric-"}))


class KeepsFinalizer(Attacher):
    def takes_up(self, claim: Any) -> bool:
        return self.is_wanted(claim)


class LeavesOrphans(Attacher):
    needs = ("no_finalizer",)

    def orphans(self, uids: Collection[str]) -> list[Any]:
        return []


class DetachesAtStart(Attacher):
    needs = ("no_finalizer",)

    def orphans(self, uids: Collection[str]) -> list[Any]:
        return super().orphans(())


class PanicsOnMissedDeletion(Attacher):
    """As a Go handler does that does not expect a DeletedFinalStateUnknown."""

    needs = ("no_finalizer",)

    def vanished(self, claim: Any) -> None:
        sys.stderr.write("panic: interface conversion: not a ResourceClaim\n")
        sys.stderr.flush()
        os._exit(2)


class NeverWatchesAgain(Attacher):
    def watches_again(self) -> bool:
        return False


class LeavesLabel(Attacher):
    def label_node(self, claim: Any, labels: dict[str, str]) -> None:
        if labels:
            super().label_node(claim, labels)


def catalogue() -> dict[str, type[Attacher]]:
    return {re.sub(r"(?<!^)(?=[A-Z])", "-", kind.__name__).lower(): kind for kind in Attacher.__subclasses__()}


def named(name: str) -> type[Attacher]:
    try:
        return catalogue()[name]
    except KeyError:
        raise ValueError(f"no defect is named {name!r}; there are {', '.join(catalogue())}") from None
