import sys

from gcnbench.cli.main import main

sys.exit(main())
