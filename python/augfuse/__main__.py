import sys

from augfuse.cli import main

sys.exit(main())
