"""Takes pieces out of C++ files. It relies on their being formatted by clang-format."""

import re
import shlex
import textwrap
from dataclasses import dataclass

from course import ROOT, CourseError

KINDS = ("quote", "signature", "region", "lines")
NOT_CODE = re.compile(
    r"""//[^\n]*|/\*.*?\*/|R"(\w*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""", re.DOTALL
)
STATEMENT = r"(?:return|else|if|for|while|case|throw|switch|do)\b"


@dataclass
class Definition:
    comment: str
    head: str  # all before the body's brace, or the whole if it has no body
    body: str

    @property
    def text(self) -> str:
        return self.comment + self.head + self.body


def read(file: str) -> str:
    if not (ROOT / file).is_file():
        raise CourseError(f"there is no file {file}")
    return (ROOT / file).read_text()


def blank_out(source: str) -> str:
    """The same length, with blanks in place of comments and literals."""
    return NOT_CODE.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), source)


def extent(code: str, start: int) -> tuple[int | None, int]:
    """Where the body of what begins at `start` opens, if it has one, and where all of it ends."""
    depth, body = 0, None
    for at in range(start, len(code)):
        if code[at] == "{" and depth == 0 and body is None and code[at - 1].isspace():
            body = at
        depth += (code[at] in "({[") - (code[at] in ")}]")
        is_last = code[at] == ";" or (code[at] == "}" and body is not None)
        if depth < 0 or (depth == 0 and is_last and not code.startswith((" catch", ";"), at + 1)):
            return body, code.find("\n", at) + 1 or len(code)
    raise CourseError("a definition does not end")


def definitions(source: str, name: str) -> list[Definition]:
    """The outermost definitions of the name. There are several if it is overloaded."""
    code, word = blank_out(source), re.escape(name)
    pattern = (
        rf"^(?P<indent> *)(?:(?:struct|class|enum|enum class|using) {word}\b"
        rf"|(?:[\w:]+ )*?const(?:expr)? [^=(\n]*\b{word}(?:\[\w*\])? ?[={{]"
        rf"|(?P<function>(?!{STATEMENT})(?:[\w\[][^=(\n]*[ *&])?{word}\())"
    )
    found: list[tuple[int, Definition]] = []
    for match in re.finditer(pattern, code, re.MULTILINE):
        body, end = extent(code, match.start())
        if match["function"] and body is None:
            continue  # a call or a declaration
        above = re.search(r"(?:^ *(?://|template\b).*\n)*\Z", source[: match.start()], re.MULTILINE)
        split = body if match["function"] and body else end
        parts = above[0] if above else "", source[match.start() : split], source[split:end]
        found.append((len(match["indent"]), Definition(*parts)))
    return [one for indent, one in found if indent == min(indent for indent, _ in found)]


def find(file: str, name: str) -> list[Definition]:
    source = read(file)
    found = definitions(source, name)
    if not found and "::" in name:
        owner, member = name.rsplit("::", 1)
        for outer in definitions(source, owner):
            found += definitions(outer.head.partition("\n")[2], member)
    if not found:
        raise CourseError(f"{file} does not define {name}")
    return found


def lines_between(file: str, first: str, last: str, more: int = 0) -> list[str]:
    lines = read(file).splitlines(keepends=True)
    starts = [i for i, line in enumerate(lines) if first in line]
    if len(starts) != 1:
        raise CourseError(f"{file} has {len(starts)} lines with {first.strip()!r}, and not one")
    for end in range(starts[0], len(lines)):
        if last in lines[end]:
            return lines[starts[0] : end + 1 + more]
    raise CourseError(f"{file} has no line with {last!r} after {first.strip()!r}")


def quoted(marker: str) -> str:
    """The text that a marker of one of the KINDS asks for."""
    match shlex.split(marker):
        case ["quote", file, *names] if names:
            pieces = [one.text for name in names for one in find(file, name)]
        case ["signature", file, *names] if names:
            pieces = [
                one.comment + one.head.rstrip() + (";\n" if one.body else "\n")
                for name in names
                for one in find(file, name)
            ]
        case ["region", file, name]:
            pieces = ["".join(lines_between(file, f"// region {name}\n", "// endregion")[1:-1])]
        case ["lines", file, first, last]:
            pieces = ["".join(lines_between(file, first, last))]
        case ["lines", file, first, last, more] if more.isdigit():
            pieces = ["".join(lines_between(file, first, last, int(more)))]
        case _:
            raise CourseError(f"the marker '{marker}' has the wrong arguments")
    return "\n".join(map(textwrap.dedent, pieces))
