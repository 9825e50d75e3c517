import sys

from sdops.cli import main

sys.exit(main())
