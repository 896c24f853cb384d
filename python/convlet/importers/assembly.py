"""Turns an importer's graph into a model, or raises with all its unsupported layers."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from convlet import _core
from convlet._arrays import Array, names_of
from convlet.errors import OptionError, UnsupportedError, warn
from convlet.importers import folding, head, model_text, pixels, preparation
from convlet.importers.batch_norm_evidence import input_statistics
from convlet.importers.graph import Network, Node, Unsupported, steps_to
from convlet.importers.objectives import counted


class Imported(NamedTuple):
    model: _core.Model
    preparation: preparation.Preparation


def assemble(network: Network, options: Mapping[str, Any]) -> Imported:
    network.objective = options.get("objective", network.objective)
    output = _checked_output(network)
    if network.open_size and network.objective != "segmentation":
        raise network.open_size
    if network.skipped:
        warn(
            f"{network.origin}: layers that act only in training are left out: "
            f"{_listed(network.skipped)}"
        )
    if "dropout" in options:
        head.add_dropout(network.origin, output, options["dropout"])
    names = _names(network, output.shape[0], names_of(options.get("class_names")))
    leading = pixels.take_leading_steps(output)
    statistics = None if network.has_frozen_start else input_statistics(output)
    output = folding.fold(output)
    end = head.with_noise(output) if network.objective == "regression" else output

    def written(channels: Array) -> tuple[str, dict[str, Any]]:
        nonlocal end
        pixels.reorder_channels(end, channels)
        end = folding.fold(end)
        return model_text.written_out(steps_to(end))

    interface = preparation.Interface(steps_to(end)[0].shape, names, leading, statistics)
    return finish(network, interface, written, options)


def finish(
    network: Network,
    interface: preparation.Interface,
    written: Callable[[Array], tuple[str, dict[str, Any]]],
    options: Mapping[str, Any],
) -> Imported:
    """`written(channels)` returns the model text and weights for that input channel order."""

    def model(channels: Array, parts: Mapping[str, Any]) -> _core.Model:
        text, weights = written(channels)
        known = {"name": network.origin, "text": text, "input_shape": interface.shape}
        known |= {"objective": network.objective, "class_names": interface.names}
        return _core.Model.assemble(weights, known | dict(parts))

    same = pixels.PixelMap.identity(interface.shape[0])
    unprepared = functools.cache(lambda: model(same.channels, same.as_parts() | {"is_table": True}))
    chosen = preparation.decide(network, interface, unprepared, options)
    whole = chosen.expected.then(interface.leading)
    parts = whole.as_parts() | {key: chosen.options.get(key) for key in ("resize", "resample")}
    parts |= {"is_table": network.is_table, "class_names": chosen.names, "masks": network.masks}
    native = model(whole.channels, parts | {"glyphs": chosen.glyphs, "assumed": chosen.assumed})
    _warn_of_assumptions(network.origin, chosen, "data" in options)
    return Imported(native, chosen)


def _warn_of_assumptions(origin: str, chosen: preparation.Preparation, has_data: bool) -> None:
    """The library warns of the filter, when it first resizes an image."""
    keywords = [f"{key}={chosen.options[key]!r}" for key in chosen.assumed if key != "resample"]
    if not keywords:
        return
    others = [
        f"{key}={not chosen.options[key]}" for key in ("bgr", "invert") if key in chosen.assumed
    ]
    if "pixel_range" in chosen.assumed:
        ranges = [r for r in ("0,1", "0,255", "-1,1") if r != chosen.options["pixel_range"]]
        others = [*(f"pixel_range={one!r}" for one in ranges), *others]
    examples = f", such as {' or '.join(others)}" * bool(others)
    images = ", or data= and some labelled images" * (not has_data and not chosen.glyphs)
    warn(
        f"it is not certain how {origin} wants its images prepared, so this is assumed: "
        f"{' '.join(keywords)}. Give the same to confirm it, or other options{examples}{images}"
    )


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
