import sys

from fireside_gui.launcher import main

sys.exit(main())
