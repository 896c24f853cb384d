"""A Markdown page as prose and fenced blocks, each block with its marker."""

import re
from dataclasses import dataclass
from pathlib import Path

from course import ROOT

FENCED = re.compile(
    r"(?:^<!-- (?P<marker>[^\n]*) -->\n\s*?)?^```(?P<language>\w*)\n(?P<text>.*?)^```$",
    re.MULTILINE | re.DOTALL,
)


@dataclass
class Block:
    marker: str
    language: str
    text: str
    span: tuple[int, int]  # of the text, in the page as it was read
    line: int
    paragraph_before: str

    @property
    def kind(self) -> str:
        return self.marker.partition(" ")[0]


class Page:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = str(path.relative_to(ROOT))
        self.text = path.read_text()
        self.prose = FENCED.sub("", self.text)
        self.blocks = [
            Block(
                marker=found["marker"] or "",
                language=found["language"],
                text=found["text"],
                span=found.span("text"),
                line=self.text.count("\n", 0, found.start()) + 1,
                paragraph_before=self.text[: found.start()].rstrip().rpartition("\n\n")[2],
            )
            for found in FENCED.finditer(self.text)
        ]

    def stray_markup(self) -> list[str]:
        """Faults for markers and fences that belong to no block, and so would check nothing."""
        return [
            f"{self.name}: '{line}' is not part of a block; look for a stray space or sentence"
            for line in self.prose.splitlines()
            if line.lstrip().startswith(("<!--", "```"))
        ]

    def save(self) -> None:
        """Writes the page if the text of any block has changed."""
        text = self.text
        for block in reversed(self.blocks):
            text = text[: block.span[0]] + block.text + text[block.span[1] :]
        if text != self.text:
            self.path.write_text(text)
            print(f"renewed {self.name}")
