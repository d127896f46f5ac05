"""`python train.py model=gru4rec data=yoochoose`: the same program as `recsys train`."""

import sys

from recsys.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
