from types import SimpleNamespace
from typing import Any

from convlet._display import printable


class Result(SimpleNamespace):
    """The library decides a result's attributes, in app/results. `vars(result)` has them all."""

    _text = ""  #: what the command line prints for this result
    _not_in_repr: tuple[str, ...] = ()

    def _fields(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __repr__(self) -> str:
        shown = (f"{k}={v!r}" for k, v in self._fields().items() if k not in self._not_in_repr)
        return f"{type(self).__name__}({', '.join(shown)})"

    def __str__(self) -> str:
        return printable(self._text.rstrip("\n")) or repr(self)


class ArrayResult(Result):
    """A result with arrays, which have no single truth value. It equals only itself."""

    __eq__ = object.__eq__
    __ne__ = object.__ne__
    __hash__ = object.__hash__  # type: ignore[assignment]
