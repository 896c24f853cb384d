"""Checks that docs/course says what the code does. With --write, renews what is stale.

A marker is an HTML comment on a line of its own. It applies to the next fenced block, and its
arguments are split as a shell would split them. To fill a new block, leave it empty and run
--write.

Quoting C++. Every `cpp` block needs one of these. FILE is relative to the project's root.

    <!-- quote FILE NAME... -->     Functions, structs, enums, aliases or constants, each with the
                                    comment above it. Type::name is a member.
    <!-- signature FILE NAME... --> The same, without the bodies of the functions.
    <!-- region FILE NAME -->       The lines between `// region NAME` and `// endregion`.
    <!-- lines FILE FIRST LAST -->  From the only line that contains FIRST to the next that
                                    contains LAST, which may be the same line. A number after
                                    LAST adds so many further lines.
    <!-- sketch -->                 Code that is in no file, and is not checked.

Running. Every `sh` and `python` block is run, in the page's order, and must succeed. A page's
Python blocks share their variables. All pages run in one scratch folder, which has links to the
project's folders and to build/release, and `convlet` is on the PATH. README.md runs first, so
what it builds is there for all. The other pages run in parallel, and must not share file names.

    <!-- not run: REASON -->        Skips the block.
    <!-- fails -->                  The `sh` block must end with exit status 1.
    <!-- output [OPTION...] -->     The block is what the last `sh` or `python` block printed.
    <!-- recorded -->               The block is the output of a run that CI cannot repeat. The
                                    paragraph before it must say "recorded".

In an output, words and whole numbers must be equal, and the amount of white space is free. A
decimal number may differ by 1 in its last digit, but by no more than 0.001. The options are:

    tolerance=T     A decimal number may differ by T * |number|, or by 1 in its last digit.
    timings         Numbers followed by ns, us, µs, ms, s, x, × or GFLOP/s are not compared.
    ignore=REGEX    What this matches on a line is not compared. It may be given several times.
    both            The last `sh` block and the last `python` block must both print this.

Unless pages are named, the exercises are checked too; name the page `exercises` to check only
them. tools/docs-check checks the links.
"""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class CourseError(Exception):
    """Something that the author of a page has to mend."""
