"""A user's inotify instances. As a program it prints how many its own user holds, so that sudo can ask for root."""

import os
from contextlib import suppress
from pathlib import Path

# The second is that of the user namespace.
LIMITS = ("fs.inotify.max_user_instances", "user.max_inotify_instances")


def file_of(sysctl: str) -> str:
    return f"sys/{sysctl.replace('.', '/')}"


def held_by(uid: int, proc: Path = Path("/proc")) -> int:
    """As far as this process can see."""
    held = 0
    for process in proc.glob("[0-9]*"):
        # Processes and their files come and go meanwhile.
        with suppress(OSError):
            for descriptor in (process / "fd").iterdir() if process.stat().st_uid == uid else ():
                with suppress(OSError):
                    held += os.readlink(descriptor) == "anon_inode:inotify"
    return held


if __name__ == "__main__":
    print(held_by(os.geteuid()))
