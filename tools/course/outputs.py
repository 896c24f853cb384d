"""Compares what a command printed with what a page shows."""

import re
import shlex
from decimal import Decimal
from itertools import zip_longest

from course import CourseError

NUMBER = r"-?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?"
TIMING = rf"{NUMBER} *(?:[nuµm]?s|x|×|GFLOP/s)(?!\w)"
# The demo prints 0.9000 as 0.9, so an error of 1 in the last digit shown would be far too much.
MOST_ROUNDING = Decimal("0.001")


class Comparison:
    """The rules of one `output` marker."""

    def __init__(self, marker: str) -> None:
        self.tolerance = Decimal(0)
        self.ignored: list[str] = []
        self.both = False
        for option in shlex.split(marker)[1:]:
            match option.split("=", 1):
                case ["tolerance", value]:
                    self.tolerance = Decimal(value)
                case ["ignore", pattern]:
                    self.ignored.append(pattern)
                case ["timings"]:
                    self.ignored.append(TIMING)
                case ["both"]:
                    self.both = True
                case _:
                    raise CourseError(f"an output has no option '{option}'")

    def first_difference(self, shown: str, printed: str) -> str | None:
        for old, new in zip_longest(shown.rstrip().split("\n"), printed.rstrip().split("\n")):
            if old is None or new is None or not self._same_line(old, new):
                return f"the page shows {old!r}, but the run printed {new!r}"
        return None

    def _same_line(self, shown: str, printed: str) -> bool:
        old, new = self._tokens(shown), self._tokens(printed)
        return len(old) == len(new) and all(map(self._same_token, old, new))

    def _tokens(self, line: str) -> list[str]:
        for pattern in self.ignored:
            line = re.sub(pattern, " ", line)
        return re.findall(rf"{NUMBER}|[^\W\d]+|\S", line)

    def _same_token(self, shown: str, printed: str) -> bool:
        if not (re.fullmatch(NUMBER, shown) and re.fullmatch(NUMBER, printed)):
            return shown == printed
        old, new = (Decimal(text.replace(",", "")) for text in (shown, printed))
        if "." not in shown:
            return old == new
        last_digit = Decimal(1).scaleb(int(old.as_tuple().exponent))
        rounding = last_digit if self.tolerance else min(last_digit, MOST_ROUNDING)
        return abs(old - new) <= max(rounding, self.tolerance * abs(old))
