import sys

from ktf.experiments.tables import main

if __name__ == "__main__":
    sys.exit(main())
