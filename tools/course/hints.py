"""Checks the checks: each blank and mistake must fail with its hint, and each solution must pass.

All attempts are compiled into one program, each in a namespace of its own, and run one by one.
"""

import os
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from course.attempts import MISTAKES, OTHER_SOLUTIONS
from course.exercises import EXERCISES, FOLDER, Exercise


@dataclass
class Attempt:
    exercise: Exercise
    body: str
    hint: str | None  # None if it must pass


def all_attempts() -> list[Attempt]:
    by_name = {exercise.name: exercise for exercise in EXERCISES}
    attempts = [Attempt(one, one.solution.body, None) for one in EXERCISES]
    attempts += [Attempt(one, one.blank_body(), "not written yet") for one in EXERCISES]
    attempts += [Attempt(by_name[name], f"{{{body}}}", None) for name, body in OTHER_SOLUTIONS]
    return attempts + [
        Attempt(by_name[name], by_name[name].solution.body.replace(right, wrong), hint)
        for name, right, wrong, hint in MISTAKES
    ]


def program(attempts: list[Attempt]) -> str:
    lines = [f'#include "{FOLDER}/checks/{one.header}.h"' for one in EXERCISES]
    cases = []
    for i, attempt in enumerate(attempts):
        name, head = attempt.exercise.name, attempt.exercise.solution.head
        lines.append(f"namespace exercise::attempt{i} {{ {head}{attempt.body} }}")
        cases.append(f"case {i}: return checks::run(checks::{name}, exercise::attempt{i}::{name});")
    main = ["int main(int, char** argv) { switch (std::atoi(argv[1])) {", *cases, "} return 2; }"]
    return "\n".join(lines + main)


def check_hints() -> list[str]:
    """Builds in the current folder. Returns the faults."""
    attempts = all_attempts()
    Path("attempts.cpp").write_text(program(attempts))
    compiler = shlex.split(os.environ.get("CXX", "c++"))
    options = ["-std=c++20", "-D_GLIBCXX_ASSERTIONS", "attempts.cpp", "-o", "attempts"]
    built = subprocess.run(compiler + options, capture_output=True, text=True)
    if built.returncode != 0:
        return [f"the attempts at the exercises do not compile:\n{built.stderr[:4000]}"]

    def fault(i: int) -> str | None:
        attempt = attempts[i]
        done = subprocess.run(["./attempts", str(i)], capture_output=True, text=True)
        wanted = attempt.hint or "PASS"
        if wanted in done.stdout and done.returncode == (1 if attempt.hint else 0):
            return None
        return f"{attempt.exercise.name} {attempt.body}\nshould get '{wanted}', not {done.stdout}"

    with ThreadPoolExecutor(2) as pool:
        return [found for found in pool.map(fault, range(len(attempts))) if found]
