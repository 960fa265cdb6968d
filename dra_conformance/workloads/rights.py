"""Rights that the user of an existing cluster need not have. A check that lacks one is skipped."""

from collections.abc import Iterator
from contextlib import contextmanager

from dra_conformance.kube.api import ApiError
from dra_conformance.skips import CannotApply, SkipKind


@contextmanager
def with_optional_right(what: str) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.status != 403:
            raise
        raise CannotApply(SkipKind.CLUSTER_SETTING, f"the kubeconfig's user may not {what}") from None
