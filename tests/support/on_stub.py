"""The `dra-conformance` command on the stub backend, for made-up checks and with no workers."""

import sys
from pathlib import Path

import pytest

sys.path[0] = str(Path(__file__).parents[1])

if __name__ == "__main__":
    from dra_conformance.cli import main
    from support import stub_cluster

    stub_cluster.install_for_checks(pytest.MonkeyPatch())
    main()
