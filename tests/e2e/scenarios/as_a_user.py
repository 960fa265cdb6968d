"""`--sudo` for a new user with a password, at a terminal. For test_sudo.py to run as root in a mount namespace.

The user, the rule and sudo itself exist only in layers over /etc, /usr and /var, which end with the namespace.
"""

import os
import pty
import pwd
import secrets
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from support.cli import Results
from support.host import Footprint

from dra_conformance.cluster.native import linux
from dra_conformance.waiting.waits import wait_for
from tools.checkout import BIN, CHECKOUT

NAME = "dra-conformance-test"
PROMPT = "[password?]"


def run(*command, **settings):
    subprocess.run(command, check=True, text=True, **settings)


def cover(folder, layers):
    """Lay a writable layer over the folder, which all may then enter."""
    upper, work = (layers / secrets.token_hex(4) for _ in range(2))
    for new in (upper, work):
        new.mkdir(mode=0o755)
    linux.mount("overlay", folder, "overlay", options=f"lowerdir={folder},upperdir={upper},workdir={work}")


def prepare_machine(layers, cache):
    linux.mount_new("tmpfs", layers)
    # In a container these are mounts of their own, which a layer hides.
    network = {file: file.read_text() for file in map(Path, ("/etc/hosts", "/etc/resolv.conf")) if file.exists()}
    needed = [path.resolve() for path in (CHECKOUT, BIN, Path(sys.base_prefix), cache)]
    closed = {folder for path in needed for folder in (path, *path.parents) if not folder.stat().st_mode & 0o001}
    for folder in sorted({Path("/etc"), Path("/usr"), Path("/var"), *closed}):
        cover(folder, layers)
    for file, text in network.items():
        file.unlink()
        file.write_text(text)
    if not shutil.which("sudo"):
        run("apt-get", "-qq", "update")
        run("apt-get", "-qq", "-o", "APT::Sandbox::User=root", "download", "sudo", cwd=layers)
        run("dpkg-deb", "--extract", *layers.glob("sudo*.deb"), layers / "sudo")
        run("cp", "-a", layers / "sudo/etc", layers / "sudo/usr", "/")
    rules = f'Defaults use_pty, !lecture, !syslog, passprompt="{PROMPT}", timestampdir={layers}/tickets\n'
    Path("/etc/sudoers").write_text(f"{rules}{NAME} ALL=(root) ALL\n")


class User:
    def __init__(self, home, cache):
        self.home, self._password = home, secrets.token_hex(8)
        self.state, own_cache = home / "state", home / ".cache/dra-conformance"
        own_cache.mkdir(parents=True)
        # Downloads are borrowed. The image is left for the user to build.
        for entry in cache.glob("[!.]*"):
            if not entry.name.startswith("workload-image"):
                (own_cache / entry.name).symlink_to(entry)
        run("useradd", "--no-log-init", "--no-create-home", f"--home-dir={home}", NAME)
        run("chpasswd", input=f"{NAME}:{self._password}")
        run("chown", "-R", "--no-dereference", f"{NAME}:", home)
        self._account = pwd.getpwnam(NAME)

    def enters(self, *arguments, code=0, program=BIN / "dra-conformance"):
        """Run the command in a new terminal, which has no ticket yet, and return all that the terminal showed."""
        pid, terminal = pty.fork()
        if pid == 0:
            os.setgroups([])
            os.setgid(self._account.pw_gid)
            os.setuid(self._account.pw_uid)
            os.chdir(self.home)
            variables = {"HOME": self.home, "PATH": os.environ["PATH"], "DRA_CONFORMANCE_STATE": self.state}
            os.execve(program, [program, *arguments], variables)
        shown, typed = "", 0
        # Reading fails once the other side is closed.
        with suppress(OSError):
            while more := os.read(terminal, 4096):
                shown += more.decode(errors="replace")
                if shown.count(PROMPT) > typed:
                    typed += 1
                    os.write(terminal, f"{self._password}\n".encode())
        os.close(terminal)
        assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == code, shown
        assert typed <= 1, shown
        return shown

    def files_of_others(self):
        return [path for path in self.home.rglob("*") if path.lstat().st_uid != self._account.pw_uid]


def scenario(user):
    footprint = Footprint(user.state)
    assert "add --sudo" in user.enters("run", "ACCT-012", "--backend=native", code=3)

    assert PROMPT in user.enters("run", "ADM-009", "--sudo", "--out=out")
    assert Results(user.home / "out").outcomes == {"ADM-009": "passed"}
    assert footprint.remains() == []

    # A kept cluster outlives its terminal, and taking it down needs no password.
    user.enters("cluster", "up", "--sudo")
    footprint.look()
    assert "kept" in user.enters("cluster", "ls")
    assert footprint.running("kube-apiserver")
    assert PROMPT not in user.enters("cluster", "down")
    assert footprint.remains() == []

    user.enters("cluster", "up", "--sudo")
    footprint.look()
    (janitor,) = footprint.running("native.janitor")
    os.kill(janitor, signal.SIGKILL)
    wait_for("the cluster to end with its janitor", footprint.running, lambda running: not running)
    assert footprint.remains()
    assert "Removed dev" in user.enters("cluster", "down")
    assert footprint.remains() == []

    assert list(user.home.glob(".cache/dra-conformance/workload-image*/*"))
    assert user.files_of_others() == []


def main(folder, cache):
    if os.readlink("/proc/self/ns/mnt") == os.readlink(f"/proc/{os.getppid()}/ns/mnt"):
        sys.exit("This must have a mount namespace of its own.")
    os.umask(0o022)
    folder.chmod(0o755)
    prepare_machine(folder / "layers", cache)
    user = User(folder / "home", cache)
    try:
        scenario(user)
    finally:
        user.enters("cluster", "down", "--all")
        shutil.rmtree(user.home)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
