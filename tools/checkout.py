"""Where the checkout and its commands are."""

import os
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
BIN = Path(sys.executable).parent
NATIVE = ["--backend=native", *(["--sudo"] if os.geteuid() else [])]
