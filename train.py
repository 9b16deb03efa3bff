"""``python train.py [overrides]``, the same as ``dissensus train [overrides]``."""

import sys

from dissensus.cli.main import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
