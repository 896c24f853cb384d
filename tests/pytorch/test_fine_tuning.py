"""The ImageNet bases against torchvision's, and exported models against ONNX Runtime."""

import json
from functools import partial

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import torchvision
from safetensors.torch import save_file
from test_agreement import (
    BUILT_INS,
    CASES,
    CLASSES,
    ONE_EPOCH,
    assert_same_probabilities,
    keep_off_kinks,
    prepare,
    tensors_astray,
)
from torch import nn

SHAPE = (3, 45, 37)
BASES = {"resnet18": torchvision.models.resnet18, "mobilenet-v2": torchvision.models.mobilenet_v2}
TRAIN = "train data --weights start.safetensors -o m --input-shape 3x45x37 --model"
IMAGENET = torchvision.transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])


def prepare_base(name, dtype=torch.float32):
    _, pixels, y = prepare("flatten dense", SHAPE, images=5)
    model = BASES[name](num_classes=CLASSES)
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1
            nn.init.uniform_(module.weight, 0.2, 0.6)
            nn.init.uniform_(module.bias, 0, 1)
        if isinstance(module, nn.Linear):
            nn.init.normal_(module.weight, std=0.1)
    with torch.no_grad():
        model(IMAGENET(pixels))  # sets the running statistics
    save_file(model.to(dtype).state_dict(), "start.safetensors")
    return model.float().eval(), pixels, y


def onnx_run(pixels, file="m.onnx"):
    onnx.checker.check_model(file, full_check=True)
    session = onnxruntime.InferenceSession(file)
    return session.run(["probabilities"], {"images": pixels.numpy()})[0]


def assert_onnx_agrees(convlet, pixels):
    ours = [row["probabilities"] for row in convlet("predict m data --mc-samples 0")["predictions"]]
    convlet("export m")
    np.testing.assert_allclose(onnx_run(pixels), ours, rtol=0, atol=2e-5)


@pytest.mark.parametrize(
    ("name", "dtype"), [("resnet18", torch.float16), ("mobilenet-v2", torch.bfloat16)]
)
def test_bases_give_torchvisions_probabilities_and_export(convlet, name, dtype):
    model, pixels, _ = prepare_base(name, dtype)
    convlet(f"{TRAIN} {name} --epochs 0")
    assert_same_probabilities(convlet, model, IMAGENET(pixels))
    assert_onnx_agrees(convlet, pixels)


@pytest.mark.parametrize("name", BASES)
def test_fine_tuning_gives_torchvisions_weights(convlet, name):
    head = f"global_avgpool flatten dense(name={'fc' if name == 'resnet18' else 'classifier.1'})"
    flags = f"{TRAIN} {name} {ONE_EPOCH} --optimizer sgd --lr 0.001 --schedule constant"
    model, pixels, y = prepare_base(name)
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.requires_grad_(False)
    sgd = partial(torch.optim.SGD, lr=0.001)
    keep_off_kinks(model, pixels, y, sgd, scale=IMAGENET)
    result = convlet(f"{flags} --freeze batchnorm --head", head)
    assert not tensors_astray(result, model, IMAGENET(pixels), y, sgd)


def test_a_base_brings_imagenets_shape_and_takes_a_new_last_layer(convlet, run_convlet):
    prepare("flatten dense", SHAPE)
    save_file(BASES["mobilenet-v2"]().state_dict(), "start.safetensors")
    done = run_convlet(
        "train data --weights start.safetensors --model mobilenet-v2 --epochs 0 -o m"
    )
    assert "has 1000 outputs" in done.stderr
    assert convlet("explain m --batch-size 1")["steps"][0]["shape"] == [1, 3, 224, 224]


@pytest.mark.parametrize("case", CASES)
def test_onnx_runtime_gives_convlets_probabilities(convlet, case):
    text, shape = CASES[case]
    _, pixels, _ = prepare(BUILT_INS.get(text, text), shape)
    convlet("train data --weights start.safetensors --epochs 0 -o m --model", text)
    assert_onnx_agrees(convlet, pixels)


def test_onnx_has_the_preprocessing_the_temperature_and_the_classes(convlet):
    _, pixels, _ = prepare("flatten dense", (3, 5, 5))
    convlet(
        "train data -o m --epochs 1 --invert --normalize --class-names a,b,c,猫 --model",
        "flatten dense",
    )
    # Labels that it cannot know call for a high temperature.
    unseen = np.random.default_rng(1).integers(0, 256, (400, 5, 5, 3), np.uint8)
    np.savez("unseen.npz", x=unseen, y=np.arange(400) % CLASSES)
    assert convlet("calibrate m unseen.npz")["temperature"] > 1
    assert_onnx_agrees(convlet, pixels)
    metadata = {entry.key: entry.value for entry in onnx.load("m.onnx").metadata_props}
    assert json.loads(metadata["classes"]) == ["a", "b", "c", "猫"]


def test_onnx_can_keep_dropout(convlet):
    text = "conv(6,3) dropout2d(0.3) tanh flatten dropout(0.6) dense"
    model, pixels, _ = prepare(text, (3, 5, 5))
    save_file({key: 5 * value for key, value in model.state_dict().items()}, "start.safetensors")
    convlet("train data --weights start.safetensors --epochs 0 -o m --model", text)
    convlet("predict m data --mc-samples 8000 --save-samples s.npy")
    convlet("export m --keep-dropout")
    ours, theirs = np.load("s.npy")[:, 0], onnx_run(pixels[:1].repeat(8000, 1, 1, 1))
    assert ours.std(0).max() > 0.2
    np.testing.assert_allclose(theirs.mean(0), ours.mean(0), atol=0.03)
    np.testing.assert_allclose(theirs.std(0), ours.std(0), atol=0.03)
