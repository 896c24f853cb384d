"""Checks each fenced block of a page in the way that its marker asks for."""

from course import CourseError, quotes
from course.outputs import Comparison
from course.pages import Block, Page
from course.running import run_python, run_shell

RENEW = "tools/course-check --write renews it"


class BlockChecker:
    """For the blocks of one page, in their order."""

    def __init__(self, write: bool) -> None:
        self.write = write
        self.variables: dict[str, object] = {}
        self.printed: dict[str, str] = {}  # by language, with the latest last

    def check(self, block: Block) -> None:
        if block.kind in quotes.KINDS:
            self._check_quote(block)
        elif block.kind == "output":
            self._check_output(block)
        elif block.kind == "recorded":
            if "recorded" not in block.paragraph_before.lower():
                raise CourseError("the paragraph before a recorded run must say that it is one")
        elif block.marker.startswith("not run: "):
            self.printed.clear()
        elif block.marker not in ("", "sketch", "fails"):
            raise CourseError(f"the marker '{block.marker}' is unknown")
        elif block.language == "cpp" and block.marker != "sketch":
            raise CourseError("C++ must be quoted from a file, or be marked as a sketch")
        elif block.language in ("sh", "python"):
            self.printed.pop(block.language, None)
            self.printed[block.language] = (
                run_shell(block.text, status=1 if block.marker == "fails" else 0)
                if block.language == "sh"
                else run_python(block.text, self.variables)
            )

    def _check_quote(self, block: Block) -> None:
        text = quotes.quoted(block.marker)
        if text != block.text and not self.write:
            raise CourseError(f"the quotation is stale; {RENEW}")
        block.text = text

    def _check_output(self, block: Block) -> None:
        comparison = Comparison(block.marker)
        wanted = ["sh", "python"] if comparison.both else list(self.printed)[-1:]
        runs = [(language, self.printed.get(language)) for language in wanted]
        self.printed.clear()
        for index, (language, printed) in enumerate(runs or [("sh", None)]):
            if printed is None:
                raise CourseError(f"no {language} block has run for this output")
            difference = comparison.first_difference(block.text, printed)
            if difference and self.write and index == 0:
                block.text = "".join(line.rstrip() + "\n" for line in printed.splitlines())
            elif difference:
                raise CourseError(f"{language}: {difference}" + ("" if index else f"; {RENEW}"))


def check_blocks(page: Page, write: bool) -> list[str]:
    """Returns the faults."""
    checker, faults = BlockChecker(write), []
    for block in page.blocks:
        try:
            checker.check(block)
        except CourseError as error:
            faults.append(f"{page.name}:{block.line}: {error}")
    page.save()
    return faults
