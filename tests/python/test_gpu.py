"""The package on the GPU doubles. The Windows wheel runs these too."""

from pathlib import Path

import doubles
import pytest

START = """
import convlet, numpy as np
random = np.random.default_rng(0)
x, y = random.integers(0, 256, (48, 8, 8), "uint8"), np.arange(48) % 3
def train(**options):
    layers = "conv(4,3) tanh flatten dropout(0.3) dense"
    options |= {"epochs": 3, "batch_size": 8, "optimizer": "sgd", "quiet": True}
    return convlet.train(layers, (x, y), **options)
"""


@pytest.fixture
def on_card(fresh_python):
    variables = doubles.install(cublas=13, cudnn=9) | {"CONVLET_LONG_JOBS": "1"}
    return lambda script, **more: fresh_python(START + script, **variables | more).strip()


@pytest.mark.parametrize(("fault", "rung"), [(0, "cudnn"), (1, "cublas")])
def test_a_cudnn_that_aborts_does_not_take_the_interpreter(on_card, fault, rung):
    assert on_card("print(train().device.rung)", CONVLET_DOUBLE=f"cudnn_fault={fault}") == rung


@pytest.mark.parametrize(("device", "opened"), [("auto", 0), ("cuda", 1)])
def test_a_hundred_predictions_open_the_card_at_most_once(on_card, device, opened):
    script = f"""
model = train(device="cpu").model
results = [model.predict(x[: 1 + i % 3], mc_samples=5, device={device!r}) for i in range(100)]
print(*{{result.device.rung for result in results}})
"""
    assert on_card(script, CONVLET_LONG_JOBS="") == ("cudnn" if opened else "cpu")
    counts = doubles.counts() if Path("counts.json").exists() else {}
    for call in ("cuModuleLoadData", "cublasCreate_v2", "cudnnCreate"):
        assert counts.get(call, 0) == opened
    assert "cuEventElapsedTime" not in counts  # nothing was tuned


def test_a_predictor_takes_the_card_when_a_job_is_long_enough(on_card):
    script = """
layers = "conv(64,1) dropout(0.1) conv(256,7,padding=3) avgpool(8) flatten dense"
predictor = convlet.Predictor(convlet.Model(layers, (x, y)), mc_samples=50)
print(*(predictor.predict(x[:count]).device.rung for count in (1, 48, 1)))
"""
    assert on_card(script, CONVLET_LONG_JOBS="", CONVLET_DOUBLE="idle=2") == "cpu cudnn cudnn"


def test_threads_share_the_card(on_card):
    script = """
from concurrent.futures import ThreadPoolExecutor
def weights(seed):
    return train(seed=seed, device="cuda").model.predict(x, device="cpu").probabilities
alone = [weights(seed) for seed in range(4)]
print(np.array_equal(alone, list(ThreadPoolExecutor(4).map(weights, range(4)))))
"""
    assert on_card(script) == "True"
    assert doubles.counts()["cuModuleLoadData"] == 1


def test_the_thread_keeps_its_own_context(on_card):
    script = f"""
import ctypes
driver = ctypes.CDLL({str(Path("gpu", doubles.DRIVER).absolute())!r})
driver.cuCtxSetCurrent(ctypes.c_void_p(1234))
predictor = convlet.Predictor(train().model)
rung, context = predictor.predict(x).device.rung, ctypes.c_void_p()
del predictor
driver.cuCtxGetCurrent(ctypes.byref(context))
print(rung, context.value)
"""
    assert on_card(script) == "cudnn 1234"


def test_a_crash_with_no_checkpoint_starts_again_on_the_cpu(on_card):
    on_card("train()")  # which tunes
    script = """
crashed, expected = train(), train(device="cpu")
print(np.array_equal(*(run.model.predict(x).probabilities for run in (crashed, expected))))
print(crashed.model.predict(x).device.reason)
"""
    same, reason = on_card(script, CONVLET_DOUBLE="crash_algorithm=7,crash_after=18").split("\n")
    assert same == "True"
    assert "ILLEGAL_ADDRESS" in reason  # the first cause, in a later call too


def test_a_predictor_that_has_lost_its_card_says_so_in_every_call(on_card):
    script = """
predictor = convlet.Predictor(train(device="cpu").model, device="cuda")
for _ in range(2):
    try:
        predictor.predict(x)
    except convlet.DeviceError as error:
        print(error)
"""
    assert on_card(script, CONVLET_DOUBLE="crash_algorithm=7").count("winograd crashed it") == 2


@pytest.mark.skipif(doubles.WINDOWS, reason="there the driver can only be in System32")
def test_a_python_with_its_own_cudnn_also_looks_in_the_advised_folder(fresh_python, tmp_path):
    variables = doubles.install("driver") | {"CONVLET_CUDA_PATH": "", "CONVLET_LONG_JOBS": "1"}
    variables |= {"HOME": str(tmp_path), "LD_LIBRARY_PATH": str(tmp_path / "driver")}
    doubles.install("site/nvidia/cudnn/lib", driver=False, cudnn=7)
    doubles.install(".local/share/convlet/cuda/nvidia/cu13/lib", driver=False, cublas=13, cudnn=9)
    script = f"import sys; sys.path.insert(0, {str(tmp_path / 'site')!r}){START}"
    assert fresh_python(script + "print(train().device.rung)", **variables).strip() == "cudnn"
