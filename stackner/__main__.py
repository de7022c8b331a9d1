import sys

from stackner.cli import main

sys.exit(main())
