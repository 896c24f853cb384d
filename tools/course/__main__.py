"""The command line of tools/course-check."""

import argparse
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import course
from course.blocks import check_blocks
from course.exercises import check_blanks, check_chapters
from course.hints import check_hints
from course.pages import Page
from course.running import enter_scratch


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="tools/course-check",
        description=course.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--write", action="store_true", help="renew what is stale")
    parser.add_argument("pages", nargs="*", metavar="PAGE", help="such as memory or memory.md")
    arguments = parser.parse_args()

    paths = {path.stem: path for path in sorted((course.ROOT / "docs/course").glob("*.md"))}
    names = [Path(name).stem for name in arguments.pages] or [*paths, "exercises"]
    if unknown := set(names) - {*paths, "exercises"}:
        parser.error(f"docs/course has no page {', '.join(sorted(unknown))}")

    def check(name: str) -> list[str]:
        page = Page(paths[name])
        return page.stray_markup() + check_blocks(page, arguments.write)

    faults: list[str] = []
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        enter_scratch(Path(scratch))
        hints = pool.submit(check_hints) if "exercises" in names else None
        if "exercises" in names:
            faults += check_blanks(arguments.write)
        pages = [name for name in names if name != "exercises"]
        if pages and "README" in paths:
            faults += check("README")
        for found in pool.map(check, [name for name in pages if name != "README"]):
            faults += found
        if hints:
            faults += hints.result() + check_chapters()
    for fault in faults:
        print(f"error: {fault}", file=sys.stderr)
    return 1 if faults else 0


sys.exit(main())
