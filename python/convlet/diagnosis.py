from __future__ import annotations

from typing import TYPE_CHECKING

from convlet import _core
from convlet.options import DeviceOptions, given
from convlet.results import Diagnosis

if TYPE_CHECKING:
    from typing_extensions import Unpack


def doctor(
    *, self_test: bool = False, report: bool = False, **options: Unpack[DeviceOptions]
) -> Diagnosis:
    """Checks the GPU and its libraries, and says how to fix them. Print the result.

    With `self_test`, it also checks every kernel against the reference. With `report`, it times
    each rung, and the result has the text for a bug report.
    """
    return _core.diagnose(given(options) | {"self_test": self_test, "report": report})
