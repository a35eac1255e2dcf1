import sys

from dcpp.cli import main

sys.exit(main())
