"""What a test must do as root, through sudo where it is not."""

import os
import subprocess

SUDO = ["sudo", "--non-interactive"] if os.geteuid() else []


def send_signal(pid, number):
    subprocess.run([*SUDO, "sh", "-c", f"kill -{int(number)} {pid}"], check=True)


def write_as_root(path, text):
    subprocess.run([*SUDO, "tee", path], input=text, text=True, stdout=subprocess.DEVNULL, check=True)
