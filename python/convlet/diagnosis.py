from __future__ import annotations

from convlet import _core
from convlet.options import Keyword, given
from convlet.results import Diagnosis


def doctor(*, self_test: bool = False, report: bool = False, **options: Keyword) -> Diagnosis:
    """Checks the GPU and its libraries, and says how to fix them. Print the result.

    With `self_test`, it also checks every kernel against the reference. With `report`, it times
    each rung, and the result has the text for a bug report.
    """
    return _core.diagnose(given(options) | {"self_test": self_test, "report": report})
