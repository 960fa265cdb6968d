import sys

from tools.private_engine.engine import main

sys.exit(main(sys.argv[1:]))
