"""The exercises, and their blanks, which are made from the solutions in the tiny runtime."""

import re
from dataclasses import dataclass
from pathlib import Path

from course import ROOT, quotes

RUNTIME = "examples/tiny_runtime.cpp"
FOLDER = ROOT / "examples/course"


@dataclass
class Exercise:
    number: int
    name: str
    chapter: str
    header: str  # the file of its check

    @property
    def path(self) -> Path:
        return FOLDER / f"exercises/{self.number:02}_{self.name}.cpp"

    @property
    def solution(self) -> quotes.Definition:
        return quotes.find(RUNTIME, self.name)[0]

    def blank_body(self) -> str:
        parameters = re.findall(r"(\w+)[,)]", self.solution.head)
        return f"{{\n  // Your code goes here.\n  not_written_yet({', '.join(parameters)});\n}}\n"

    def blank(self) -> str:
        return (
            f"// Exercise {self.number}. docs/course/{self.chapter}.md has all that you need.\n"
            f"// Check it with: examples/course/check {self.number}\n"
            f'#include "../checks/{self.header}.h"\n\n'
            "namespace exercise {  // NOLINTBEGIN(misc-use-internal-linkage)\n\n"
            f"{self.solution.comment}{self.solution.head}{self.blank_body()}\n"
            "}  // namespace exercise\n"
            "// NOLINTEND(misc-use-internal-linkage)\n"
        )


EXERCISES = [
    Exercise(1, "dense", "tensors", "products"),
    Exercise(2, "softmax", "loss", "softmax"),
    Exercise(3, "dense_grad_weight", "gradients", "products"),
    Exercise(4, "conv", "convolution", "products"),
    Exercise(5, "conv_grad_input", "convolution", "products"),
    Exercise(6, "maxpool_grad", "pooling", "maxpool_grad"),
    Exercise(7, "differentiate", "graph", "differentiate"),
    Exercise(8, "live_ranges", "memory", "live_ranges"),
    Exercise(9, "place_in_arena", "memory", "place_in_arena"),
    Exercise(10, "im2col", "workspace", "im2col"),
    Exercise(11, "adam", "training", "adam"),
    Exercise(12, "summarize", "uncertainty", "summarize"),
]


def check_blanks(write: bool) -> list[str]:
    """Writes only blanks that are missing, since any other file may hold a reader's work."""
    faults = []
    for exercise in EXERCISES:
        name = exercise.path.relative_to(ROOT)
        if exercise.path.exists():
            if exercise.path.read_text() != exercise.blank():
                faults.append(
                    f"{name} is not the current blank. It may hold your work, so it is never "
                    "replaced; move or delete it, and run tools/course-check --write"
                )
        elif write:
            exercise.path.write_text(exercise.blank())
            print(f"wrote {name}")
        else:
            faults.append(f"{name} is missing; tools/course-check --write makes it")
    return faults


def check_chapters() -> list[str]:
    """A chapter must show the signature, and must not give the solution away."""
    faults = []
    for exercise in EXERCISES:
        page = f"docs/course/{exercise.chapter}.md"
        folded = r"<details><summary>Solution</summary>.*?</details>"
        text = quotes.read(page)
        visible = re.sub(folded, "", text, flags=re.DOTALL)
        if f"{exercise.solution.head.rstrip()};" not in visible:
            faults.append(f"{page} does not show the signature of {exercise.name}")
        if exercise.solution.body in visible or exercise.solution.body not in text:
            faults.append(f"{page} must show {exercise.name} in a folded solution, and only there")
    return faults
