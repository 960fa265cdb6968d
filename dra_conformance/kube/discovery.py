"""Which kinds the API server serves."""

from dra_conformance.kube.api import Api, ApiError
from dra_conformance.kube.kinds import Kind, Object


class ServedKinds:
    """Only what was found is remembered: a definition that was made a moment ago takes a moment to be served."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._kinds: dict[tuple[str, str], Kind] = {}
        self._subresources: set[tuple[str, str]] = set()

    def find(self, api_version: str, name: str) -> Kind | None:
        if (api_version, name) not in self._kinds:
            for found in self._read(f"{'/apis' if '/' in api_version else '/api'}/{api_version}").get("resources", []):
                if "/" in found["name"]:
                    self._subresources.add((api_version, found["name"]))
                else:
                    kind = Kind(api_version, found["kind"], found["name"], found["namespaced"])
                    self._kinds[api_version, kind.name] = kind
        return self._kinds.get((api_version, name))

    def find_in_group(self, api_version: str, name: str) -> Kind | None:
        """In that version, or else in the one that the server prefers among those that have the kind."""
        if (kind := self.find(api_version, name)) or "/" not in api_version:
            return kind
        versions = self._read(f"/apis/{api_version.partition('/')[0]}").get("versions", [])
        return next(filter(None, (self.find(version["groupVersion"], name) for version in versions)), None)

    def has_status(self, kind: Kind) -> bool:
        """Whether a kind that was found has the subresource."""
        return (kind.api_version, f"{kind.plural}/status") in self._subresources

    def _read(self, path: str) -> Object:
        try:
            served: Object = self._api.request("GET", path)
        except ApiError:
            return {}
        return served
