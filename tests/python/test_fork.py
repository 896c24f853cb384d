"""A forked child has none of its parent's threads, and must not wait for them."""

import textwrap

import pytest

SCRIPT = """
import gc, multiprocessing, os, signal, sys, threading, time
import numpy as np
import convlet

CPU = {"threads": 3, "device": "cpu", "quiet": True}
images = np.random.default_rng(0).integers(0, 256, (200, 28, 28), dtype=np.uint8)
data = convlet.Dataset.open("digits", quiet=True)
model = convlet.Model("small-cnn", data)
predictor = convlet.Predictor(model, **CPU)
expected = predictor.predict(images).probabilities

def check(using):
    assert np.array_equal(using.predict(images).probabilities, expected)

def in_child(work):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        work()
        sys.exit(0)
    assert os.waitpid(child, 0)[1] == 0, "the child failed, or hung until its alarm"
"""

CASES = {
    "exits": "in_child(lambda: None)",
    "destroys what it inherits": """
        def work():
            global predictor, model, data
            del predictor, model, data
            gc.collect()
        in_child(work)
    """,
    "predicts on new threads": """
        def work():
            check(predictor)
            assert len(os.listdir("/proc/self/task")) >= 3
            in_child(lambda: check(predictor))
        in_child(work)
    """,
    "makes new objects": """
        def work():
            check(convlet.Predictor(model, **CPU))
            convlet.train("flatten dense", data, epochs=1, augment="shift", **CPU)
        in_child(work)
    """,
    "is a worker of multiprocessing": """
        def work(_):
            check(predictor)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            pool.map_async(work, range(4)).get(60)
    """,
    "exits from a training callback": """
        def on_epoch(*_):
            in_child(lambda: check(predictor))
        convlet.train("flatten dense", data, epochs=1, augment="shift", on_epoch=on_epoch, **CPU)
    """,
    "is forked while another thread predicts": """
        busy, done = convlet.Predictor(model, **CPU), threading.Event()
        def keep_busy():
            while not done.is_set():
                check(busy)
        thread = threading.Thread(target=keep_busy, daemon=True)
        thread.start()
        for _ in range(5):
            in_child(lambda: check(predictor))
        done.set()
        thread.join()
    """,
}


@pytest.mark.parametrize("case", CASES)
def test_a_forked_child(fresh_python, case):
    # The parent's threads have fallen asleep by the time of the fork, and still work after it.
    steps = [SCRIPT, "time.sleep(0.05)", textwrap.dedent(CASES[case]), "check(predictor)"]
    fresh_python("\n".join(steps))
