"""Finds a Chromium for the test of index.html. As a program, it installs one if there is none."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from dra_conformance.cluster.toolchain import debian


def find():
    if chosen := os.environ.get("CHROMIUM"):
        return chosen
    # Ubuntu's Chromium is a snap, which cannot read the test's files in /tmp.
    names = ["google-chrome"] if Path("/snap/chromium").exists() else ["chromium", "google-chrome", "chromium-browser"]
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    with sync_playwright() as playwright:
        own = playwright.chromium.executable_path
    return own if os.path.exists(own) else None


def _commands():
    as_root = [] if os.geteuid() == 0 else ["sudo"]
    if debian.is_this_system():
        apt = [*as_root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        return [[*apt, "update"], [*apt, "install", "--no-install-recommends", "chromium"]]
    if shutil.which("dnf"):
        return [[*as_root, "dnf", "install", "--quiet", "--assumeyes", "chromium"]]
    return [[sys.executable, "-m", "playwright", "install", "--with-deps", "chromium"]]


if __name__ == "__main__" and not find():
    for command in _commands():
        if subprocess.call(command, stdout=subprocess.DEVNULL):
            sys.exit("Cannot install Chromium. Put it on PATH, or name it in CHROMIUM.")
