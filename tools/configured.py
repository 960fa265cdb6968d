"""The fake driver with configurations whose effect shows in one place only, for mutants and shapes."""

from tools.driver_run import Json

_HARDWARE = 'cat "$KUBELET_ROOT/plugins/$DRIVER_NAME"/settings_* 2>/dev/null || true'
_EXPECTATIONS = {
    "env": {"inContainer": 'test "$FAKE_MODE" = fast'},
    "nri": {"inContainer": 'test "$FAKE_MODE" = fast'},
    "file": {"inContainer": "grep -q mode=fast /etc/fake/*"},
    "hardware": {"onNode": f'({_HARDWARE}) | grep -q "^$DEVICE mode=fast"'},
}


def configured_in(place: str) -> tuple[tuple[str, ...], Json]:
    """Flags, and fields of the profile. The place is "env", "file", "hardware", or "nri" for a pod's env vars."""
    configs = {
        "valid": [{"mode": "fast", "boost": True}, {"mode": "quiet", "retries": 3, "queues": 8}],
        "expectations": [{"parameters": {"mode": "fast", "boost": True}} | _EXPECTATIONS[place]],
    }
    if place == "nri":
        return ("--nri-only",), {"configs": configs, "delivery": "nri"}
    hooks = {"hooks": {"inspect": _HARDWARE}} if place == "hardware" else {}
    return (f"--config-in={place}",), {"configs": configs} | hooks
