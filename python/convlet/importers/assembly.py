"""From an importer's graph to a model, or to the list of all that stands in the way."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from convlet import _core
from convlet._arrays import names_of
from convlet.errors import OptionError, UnsupportedError, warn
from convlet.importers import folding, head, model_text, pixels
from convlet.importers.graph import Network, Node, Unsupported, steps_to
from convlet.importers.objectives import counted


def assemble(network: Network, options: Mapping[str, Any]) -> tuple[_core.Model, pixels.PixelMap]:
    """Also gives what the foreign network's input is, for a pixel of Convlet's."""
    network.objective = options.get("objective", network.objective)
    output = _checked_output(network)
    if network.skipped:
        warn(
            f"{network.origin}: layers that act only in training are left out: "
            f"{_listed(network.skipped)}"
        )
    if "dropout" in options:
        head.add_dropout(network.origin, output, options["dropout"])
    names = _names(network, output.size, names_of(options.get("class_names")))
    expected = pixels.expected_input(network, output, options)
    parts = pixels.absorb(output, expected)
    output = folding.fold(output)
    steps = steps_to(head.with_noise(output) if network.objective == "regression" else output)
    text, weights = model_text.written_out(steps)
    parts |= {"name": network.origin, "text": text, "input_shape": steps[0].shape}
    parts |= {"objective": network.objective, "class_names": names}
    parts |= {"resize": options.get("resize", network.resize), "is_table": network.is_table}
    return _core.Model.assemble(weights, parts), expected


def _names(network: Network, count: int, given: list[str]) -> list[str]:
    has = f"{network.origin} has {counted(count, network.objective)}"
    names = given or network.class_names
    if len(names) == count:
        return names
    if network.names_file:
        warn(f"{network.names_file} has {len(names)} lines, but {has}; name them in class_names")
    elif names:
        raise OptionError(
            f"{has}, but there are {len(names)} names ({_listed(names)}); give each a name in "
            "class_names"
        )
    is_one_target = count == 1 and network.objective == "regression"
    return ["y"] if is_one_target else [str(number) for number in range(count)]


def _listed(names: list[str], most: int | None = 12) -> str:
    return ", ".join(names if names[:most] == names else [*names[:most], "..."])


def _checked_output(network: Network) -> Node:
    problems, output = network.problems, None
    if network.output is not None:
        try:
            output = head.outputs(network, network.output)
        except Unsupported as error:
            problems.append((network.output.node.name, str(error)))
        steps = steps_to(output or network.output.node)
        problems += [
            (n.name, n.problem) for n in steps if n.problem and (output or n is not steps[-1])
        ]
    if output is not None and not problems:
        return output
    layers: dict[str, list[str]] = {}
    for layer, problem in dict.fromkeys(problems):
        layers.setdefault(problem, []).append(layer)
    lines = "".join(f"\n  {problem}: {_listed(names, None)}" for problem, names in layers.items())
    raise UnsupportedError(
        f"{network.origin} has parts that Convlet cannot compute exactly; replace or remove them "
        f"in the model, and save it again:{lines}"
    )
