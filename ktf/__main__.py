"""`python -m ktf` is the `ktf` command."""

import sys

from ktf.cli import main

if __name__ == "__main__":
    sys.exit(main())
