"""ONNX's own test cases, and Convlet's own exports."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import convlet
from convlet.importers.graph import Unsupported
from convlet.importers.onnx_model import MOVING
from convlet.importers.onnx_operators import OPERATORS, check_attributes

CASES = Path("/usr/share/libonnx-testdata/data")
CLAIMED = {*OPERATORS, *MOVING, "Constant"}
#: Those that are only parts of others, that take other types than floats, or that are too new.
#: ConvTranspose has no case whose kernel size is its stride.
WITHOUT_A_CASE = {
    "Erf", "Erfc", "Sqrt", "Greater", "Not", "Where", "RandomUniformLike", "Cast", "CastLike",
    "Gelu", "ConvTranspose",
}  # fmt: skip
pytestmark = pytest.mark.filterwarnings("ignore::convlet.ConvletWarning")


def as_classifier(model, inputs, y, is_batch):
    """The case on its first input, and a dense layer that weighs every number of its result.

    That input is a batch of images, or else one image. Returns them, and their probabilities.
    """
    graph, x = model.graph, inputs[0]
    if graph.node[0].op_type == "Concat":  # which joins no constants, so the image holds them all
        x, names = np.concatenate(inputs), [value.name for value in graph.input]
        graph.node.insert(0, helper.make_node("Split", ["both"], names))
        del graph.input[1:]
        graph.input[0].name = "both"
    constants = dict(zip([value.name for value in graph.input[1:]], inputs[1:], strict=False))
    if not is_batch:
        constants["own_shape"] = np.array(x.shape)
        x = x.reshape((1,) * (4 - x.ndim) + x.shape)
        graph.node.insert(
            0, helper.make_node("Reshape", ["image", "own_shape"], [graph.input[0].name])
        )
        graph.input[0].CopyFrom(helper.make_tensor_value_info("image", 1, x.shape))
    y = y.reshape(len(x), -1).astype(np.float64)
    weight = np.random.default_rng(0).normal(size=(y.shape[1], 4))
    weight /= np.abs(y @ weight).max() or 1
    constants["weighing"] = weight.astype(np.float32)
    graph.initializer.extend(numpy_helper.from_array(v, name) for name, v in constants.items())
    if (last := graph.node[-1]).op_type.endswith("Softmax"):  # which can only be the last layer
        same = np.eye(x.shape[-1], dtype=np.float32)
        graph.initializer.append(numpy_helper.from_array(same, "same"))
        graph.node.insert(-1, helper.make_node("MatMul", [last.input[0], "same"], ["scores"]))
        last.input[0] = "scores"
        return x, np.exp(y) if last.op_type == "LogSoftmax" else y
    graph.node.append(helper.make_node("Flatten", [graph.output[0].name], ["row"], axis=0))
    graph.node.append(helper.make_node("MatMul", ["row", "weighing"], ["logits"]))
    del graph.output[:]
    graph.output.append(helper.make_empty_tensor_value_info("logits"))
    scores = np.exp(y @ weight)
    return x, scores / scores.sum(axis=1, keepdims=True)


def passes(path):
    """False if the importer refuses it, and None if it is not from floats to floats."""
    inputs, (y, *_) = (
        [
            numpy_helper.to_array(onnx.load_tensor(f))
            for f in sorted(path.parent.glob(f"*0/{kind}_*"))
        ]
        for kind in ("input", "output")
    )
    x = inputs[0]
    if {x.dtype, y.dtype} != {np.dtype("f")} or not (y.size and x.ndim and np.isfinite(y).all()):
        return None
    for is_batch in [False] * (x.ndim < 4) + [True] * (
        x.shape[:1] == y.shape[:1] and 1 < x.ndim < 5
    ):
        images, expected = as_classifier(model := onnx.load(path), inputs, y, is_batch)
        onnx.save(model, "case.onnx")
        low, high = float(x.min()), float(x.max()) + 1
        try:
            imported = convlet.load("case.onnx", pixel_range=(low, high))
        except convlet.UnsupportedError:
            continue
        pixels = (images.reshape(-1, *imported.shape).astype(float) - low) / (high - low)
        found = imported.predict(pixels, channels_first=True)
        np.testing.assert_allclose(found.probabilities, expected, atol=1e-4, err_msg=str(path))
        return True
    return False


def test_onnxs_cases_agree_or_are_refused():
    if not CASES.exists():
        pytest.skip("install libonnx-testdata")
    outcomes, operators = {}, set()
    for path in sorted(CASES.glob("*/*/model.onnx")):
        graph = onnx.load(path).graph
        used = {node.op_type for node in graph.node}
        is_plain = graph.input and all(v.type.HasField("tensor_type") for v in graph.input)
        if used <= CLAIMED and is_plain and "training" not in path.parent.name:
            outcomes[path.parent.name] = passes(path)
            operators |= used if outcomes[path.parent.name] else set()
    assert sum(outcome is True for outcome in outcomes.values()) >= 270
    assert CLAIMED - operators <= WITHOUT_A_CASE
    refused = [name for name, outcome in outcomes.items() if outcome is False]
    assert not [
        name
        for name in refused
        if re.search("conv(?!3d|transpose)|batchnorm2d|^test_linear|elu(?!_3d)", name.lower())
    ]


def test_each_attribute_in_onnxs_schemas_is_known_or_refused():
    refused = set()
    for schema in onnx.defs.get_all_schemas_with_history():
        for name in schema.attributes if schema.name in OPERATORS and not schema.domain else []:
            try:
                check_attributes(schema.name, {name: 1})
            except Unsupported:
                refused.add((name, schema.since_version < 7))
    assert refused == {(name, True) for name in ("axis", "paddings", "height_scale", "width_scale")}


def save_graph(nodes, inputs="float[2, 3] x"):
    constants = "float half = {0.5}, bool on = {1}, float[3] v = {1, 2, 3}, int64[1] all = {-1}"
    constants += ", int64[2, 3] mixing = {0, 1, 5, 3, 4, 2}"
    header = '<ir_version: 8, opset_import: ["": 15]>'
    text = f"{header} g ({inputs}) => (float[2, 3] y) <{constants}> {{ {nodes} }}"
    onnx.save(onnx.parser.parse_model(text), "m.onnx")


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ("y = Relu <limit = 2> (x)", "Relu attribute limit=2"),
        ("y = BatchNormalization <training_mode = 1> (x, v, v, v, v)", "training mode"),
        ("y, mean, variance = BatchNormalization (x, v, v, v, v)", "training mode"),
        ("y = CastLike (x, all)", "a cast"),
        ("flat = Reshape (x, all) y = Gather (flat, mixing)", "mixes the images"),
    ],
)
def test_what_would_change_the_result_is_refused(nodes, cause):
    save_graph(nodes)
    with pytest.raises(convlet.UnsupportedError, match=cause):
        convlet.load("m.onnx")


def test_dropouts_switch_is_not_a_second_input():
    inputs = "float[2, 3] x, bool training"
    save_graph("d = Dropout (x, half, training) y = Mul (d, v)", inputs)
    model, x = convlet.load("m.onnx", objective="regression"), np.float32([[1, -2, 4]])
    assert "dropout(0.5" in model.text
    np.testing.assert_allclose(model.predict(x).mean, x * [1, 2, 3], atol=1e-5)

    save_graph("d = Dropout (x, half, training) y = Where (training, d, x)", inputs)
    with pytest.raises(convlet.InputError, match="takes 2 inputs"):
        convlet.load("m.onnx")
    save_graph("d = Dropout (x, half, on) y = Mul (d, v)")
    with pytest.warns(convlet.ConvletWarning, match="keeps dropout on"):
        convlet.load("m.onnx")


TEXT = """
conv(6,3,padding=0x1x0x1,stride=2) batchnorm hardswish(name=x) dropout2d(0.2,name=y)
global_avgpool conv(6,1) hardsigmoid(name=gate) multiply(y,gate) layernorm gelu scale(name=z)
concat(x,z) avgpool(3,stride=2,padding=1,count_padding=false) silu elu leaky_relu relu6
flatten dropout(0.25) dense
"""


@pytest.mark.parametrize("keep_dropout", [False, True])
def test_convlets_own_export_comes_back(digits, keep_dropout):
    names = list("abcdefghij")
    options = dict(epochs=1, normalize=True, invert=True, class_names=names, quiet=True)
    model = convlet.train(TEXT, digits, **options).model
    model.export_onnx("m.onnx", keep_dropout=keep_dropout)
    back = convlet.load("m.onnx")
    assert back.classes == names
    assert ("dropout2d(0.2" in back.text and "dropout(0.25" in back.text) == keep_dropout
    x = digits[0][:8]
    np.testing.assert_allclose(
        back.predict(x).probabilities, model.predict(x).probabilities, atol=1e-5
    )


@pytest.mark.parametrize("objective", ["multi-label", "regression"])
@pytest.mark.parametrize("shape", [(6, 6), (64,)])
def test_exports_of_the_other_objectives_come_back(objective, shape):
    x = np.random.default_rng(0).random((40, *shape), np.float32)
    y = x.reshape(40, -1)[:, :2]
    y = 50 * y + 7 if objective == "regression" else y > 0.5
    options = dict(epochs=1, class_names="a,b", quiet=True)
    model = convlet.train("flatten dense(4) relu dense", (x, y), **options).model
    model.export_onnx("m.onnx")
    back = convlet.load("m.onnx")
    assert (back.objective, back.target_names, back.shape) == (objective, ["a", "b"], model.shape)
    field = "mean" if objective == "regression" else "probabilities"
    found, expected = (getattr(m.predict(x), field) for m in (back, model))
    np.testing.assert_allclose(found, expected, rtol=1e-5)
