"""Results as text, and inline in a notebook."""

import html
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from convlet.errors import MissingPackageError


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def framed(page: str, height: int) -> str:
    """A whole page, in a frame that keeps its styles from the notebook's."""
    style = f"width:100%;height:{height}px;border:0;resize:vertical"
    return f'<iframe sandbox style="{style}" srcdoc="{html.escape(page)}"></iframe>'


def printable(text: str) -> str:
    """Escapes control codes, which the name of a file or a class may hold."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def text_table(columns: Mapping[str, Sequence[Any]], most_rows: int = 10) -> str:
    def cell(value: object) -> str:
        is_real = isinstance(value, float) or type(value).__name__ == "float32"
        return f"{value:.4f}" if is_real else printable(str(value))

    cells = [[printable(name), *map(cell, values[:most_rows])] for name, values in columns.items()]
    padded = [[text.ljust(max(map(len, column))) for text in column] for column in cells]
    lines = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
    hidden = max(map(len, columns.values())) - most_rows
    return "\n".join([*lines, f"and {hidden:,} more"] if hidden > 0 else lines)


def data_frame(columns: Mapping[str, Any]) -> Any:  # noqa: ANN401 (pandas is optional)
    try:
        import pandas
    except ImportError as error:
        raise MissingPackageError("to_pandas needs pandas; run `pip install pandas`") from error
    return pandas.DataFrame(columns)


def shape_text(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape))


def answers_text(native: Any) -> str:  # noqa: ANN401 (a model or a data set)
    """Such as "10 classes"."""
    count = len(native.classes() or native.target_names())
    if native.objective() == "classification":
        return f"{count} classes"
    if native.objective() == "segmentation":
        return f"masks of {count} classes"
    return f"{count} {'label' if native.classes() else 'number'}{'s' * (count > 1)}"


def metrics_text(metrics: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {value:.4g}" for name, value in metrics.items())
