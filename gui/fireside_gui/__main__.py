"""Makes `python -m fireside_gui` do the same as the `fireside` command."""

import sys

from fireside_gui.launcher import main

sys.exit(main())
