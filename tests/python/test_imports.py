"""The package's modules import each other in one direction only."""

import ast
import graphlib
from pathlib import Path

import convlet

ROOT = Path(convlet.__file__).parent
MODULES = {
    ".".join(("convlet", *path.relative_to(ROOT).with_suffix("").parts)).removesuffix(
        ".__init__"
    ): path
    for path in [*ROOT.glob("*.py"), *(ROOT / "importers").glob("*.py")]
}


def imports_in(node):
    """Includes the imports inside functions, but not those that only type checkers see."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert node.level == 0, "use an absolute import"
        for alias in node.names:
            name = f"{node.module}.{alias.name}"
            yield name if name in MODULES or name == "convlet._core" else node.module
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports_in(child)


def test_there_is_no_import_cycle():
    graph = {
        name: MODULES.keys() & imports_in(ast.parse(path.read_text(encoding="utf-8")))
        for name, path in MODULES.items()
    }
    assert "convlet.importers" in graph["convlet._model_files"], "an import inside a function"
    graphlib.TopologicalSorter(graph).prepare()  # raises CycleError, which names the modules
