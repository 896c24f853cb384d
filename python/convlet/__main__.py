"""`python -m convlet` is the `convlet` command, for when that is not on the PATH."""

import os
import signal
import subprocess
import sys

from convlet._installation import PROGRAM

if sys.argv[1:2] == ["import"]:
    from convlet.importers.command import main

    sys.exit(main(sys.argv[2:]))
if os.name == "nt":  # where execv() neither waits nor quotes
    signal.signal(signal.SIGINT, lambda *_: None)  # the program gets Ctrl-C too, and saves its work
    sys.exit(subprocess.call([PROGRAM, *sys.argv[1:]]))
os.execv(PROGRAM, ["convlet", *sys.argv[1:]])
