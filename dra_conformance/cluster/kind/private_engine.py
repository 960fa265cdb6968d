"""`python -m dra_conformance.cluster.kind.private_engine`, another name for the command in `testing`."""

import sys

if __name__ == "__main__":
    from dra_conformance.testing.private_engine import main

    sys.exit(main(sys.argv[1:]))
