import sys

from ktf.experiments.analyses import main

sys.exit(main())
