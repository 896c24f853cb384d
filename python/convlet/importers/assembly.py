"""From an importer's graph to a model, or to the list of all that stands in the way."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from convlet import _core
from convlet._arrays import names_of
from convlet.errors import OptionError, UnsupportedError, warn
from convlet.importers import folding, head, model_text, pixels
from convlet.importers.graph import Network, Node, Unsupported, steps_to


def assemble(network: Network, options: Mapping[str, Any]) -> tuple[_core.Model, pixels.PixelMap]:
    """Also gives what the foreign network's input is, for a pixel of Convlet's."""
    output = _checked_logits(network)
    if network.skipped:
        warn(
            f"{network.origin}: layers that act only in training are left out: "
            f"{_listed(network.skipped)}"
        )
    if "dropout" in options:
        head.add_dropout(network.origin, output, options["dropout"])
    classes = names_of(options.get("class_names")) or network.class_names
    if classes and len(classes) != output.size:
        raise OptionError(
            f"{network.origin} has {output.size} classes, but there are {len(classes)} names for "
            f"them ({_listed(classes)}); give each a name in class_names"
        )
    expected = pixels.expected_input(network, output, options)
    parts = pixels.absorb(output, expected)
    steps = steps_to(folding.fold(output))
    text, weights = model_text.written_out(steps)
    parts |= {"name": network.origin, "text": text, "input_shape": steps[0].shape}
    parts |= {"class_names": classes or [str(number) for number in range(output.size)]}
    parts |= {"resize": options.get("resize", network.resize), "is_table": network.is_table}
    return _core.Model.assemble(weights, parts), expected


def _listed(names: list[str], most: int | None = 12) -> str:
    return ", ".join(names if names[:most] == names else [*names[:most], "..."])


def _checked_logits(network: Network) -> Node:
    problems, output = network.problems, None
    if network.output is not None:
        try:
            output = head.logits(network, network.output)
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
