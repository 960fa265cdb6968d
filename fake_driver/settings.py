"""The fake driver's opaque configuration."""

from typing import Any

import msgspec

from node_common.checkpoint import MODES, Refusal


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    mode: str = MODES[0]
    boost: bool = False
    retries: int = 0
    # Unlike for `retries`, 0 means that it is not set.
    queues: int = 4

    def __post_init__(self) -> None:
        if self.mode not in MODES:
            raise ValueError(f"mode is one of {', '.join(MODES)}")

    def tuning(self) -> dict[str, int]:
        """All but the mode, where it is not the default."""
        values, defaults = msgspec.structs.asdict(self), msgspec.structs.asdict(Settings())
        return {name: int(value) for name, value in values.items() if name != "mode" and value != defaults[name]}


def combined(configs: list[dict[str, Any]], merge: str) -> dict[str, Any]:
    """Each must be valid, also one that is overridden."""
    for config in configs:
        decoded(config)
    if merge == "refuse" and len(configs) > 1:
        raise Refusal("a request takes only one configuration")
    counting = configs if merge == "keys" else configs[-1:]
    return {name: value for config in counting for name, value in config.items() if (name, value) != ("queues", 0)}


def decoded(config: dict[str, Any]) -> Settings:
    try:
        return msgspec.convert(config, Settings)
    except msgspec.ValidationError as error:
        raise Refusal(f"bad configuration {config}: {error}") from error
