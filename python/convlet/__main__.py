"""`python -m convlet` is the `convlet` command, for when that is not on the PATH."""

import os
import sys

from convlet._installation import PROGRAM

if sys.argv[1:2] == ["import"]:
    from convlet.importers.command import main

    sys.exit(main(sys.argv[2:]))
os.execv(PROGRAM, ["convlet", *sys.argv[1:]])
