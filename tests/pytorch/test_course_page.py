"""Builds the course's page, and uses it in Chromium as a reader would."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from chromium import Chromium, skip_outside_ci

BUILD = Path(__file__).resolve().parents[2] / "examples/course/browser/build.py"

# Each drawing is a list of strokes. A stroke lists its points, each as two digits: x and then y.
DIGITS = {
    0: ["50 31 23 26 38 59 78 86 83 71 50"],
    1: ["50 54 49"],
    2: ["22 31 50 71 73 56 29 59 89"],
    3: ["21 50 71 73 44 75 87 78 59 28"],
    4: ["30 23 15 85", "70 64 69"],
    5: ["80 30 24 54 75 77 59 28"],
    6: ["60 42 25 27 49 68 76 55 36 27"],
    7: ["10 80 64 49"],
    8: ["71 50 31 33 66 68 49 28 26 63 71"],
    9: ["71 50 31 23 34 54 72 71 75 69"],
}
ZIGZAG = ["03 96 21 58 80 17 94 05"]
STAR = ["04 94", "40 49", "11 88", "81 18"]


def can_build_for_wasi():
    compiler = os.environ.get("WASM_CXX", "clang++")
    command = f"{compiler} --target=wasm32-wasi -fno-exceptions -x c++ - -o {os.devnull}"
    source = b"#include <cstddef>\nint main() {}"
    return subprocess.run(command, shell=True, input=source, check=False).returncode == 0


def text(page, name):
    return page.evaluate(f"document.getElementById({name!r}).textContent")


def wait_for_status(page, start):
    failed = "!document.getElementById('failure').hidden"
    status = "document.getElementById('status').textContent"
    page.wait_until(f"{failed} || {status}.startsWith({start!r})")
    assert text(page, "failure") == ""


def draw(page, strokes, corner=(0.15, 0.15), size=0.7, touch=False):
    page.click("#clear")
    for stroke in strokes:
        points = [
            (corner[0] + size * int(x) / 9, corner[1] + size * int(y) / 9)
            for x, y in stroke.split()
        ]
        page.drag("#pad", points, touch)


def votes(page):
    return page.evaluate("[...document.querySelectorAll('#votes li')].map(li => li.textContent)")


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """The page, alone in a folder, once it has finished training."""
    if not can_build_for_wasi():
        skip_outside_ci("it needs the packages that the page's build.py names")
    path = tmp_path_factory.mktemp("page") / "digits.html"
    subprocess.run([sys.executable, BUILD, path], check=True)
    with Chromium(tmp_path_factory.mktemp("profile")) as tab:
        tab.open(path, 1100, 950)
        wait_for_status(tab, "Finished")
        yield tab


def test_it_trains_to_96_percent(page):
    assert float(text(page, "accuracy").rstrip("%")) >= 96


def test_it_loads_nothing_else_and_credits_the_digits(page):
    requests = page.events_named("Network.requestWillBeSent")
    assert [Path(event["request"]["url"]).name for event in requests] == ["digits.html"]
    entries = [event["entry"] for event in page.events_named("Log.entryAdded")]
    assert [entry for entry in entries if entry["level"] == "error"] == []
    shown = page.evaluate("document.body.innerText")
    assert "Yann LeCun and Corinna Cortes" in shown
    assert "CC BY-SA 3.0" in shown


@pytest.mark.parametrize("digit", DIGITS)
def test_a_digit_drawn_with_the_mouse_is_recognized(page, digit):
    draw(page, DIGITS[digit])
    assert text(page, "answer") == str(digit)


def test_a_small_digit_drawn_by_touch_in_a_corner_of_a_phone_is_recognized(page):
    page.resize(360, 740)
    draw(page, DIGITS[3], corner=(0.7, 0.05), size=0.25, touch=True)
    overflow = page.evaluate("document.documentElement.scrollWidth - innerWidth")
    page.resize(1100, 950)
    assert text(page, "answer") == "3"
    assert overflow <= 0


def test_the_passes_disagree_more_on_a_scribble(page):
    draw(page, DIGITS[3])
    on_digit = float(text(page, "disagreement"))
    assert votes(page) == ["3"] * 50
    for scribble in (ZIGZAG, STAR):
        draw(page, scribble)
        assert float(text(page, "disagreement")) > on_digit + 0.05
    assert len(set(votes(page))) > 1


def test_an_empty_pad_has_no_answer_and_a_dot_has_one(page):
    draw(page, [])
    assert (text(page, "answer"), votes(page)) == ("–", [])
    draw(page, ["44"])
    assert 0 <= float(text(page, "entropy")) <= 2.31


def test_it_answers_a_drawing_while_it_trains_again(page):
    """This comes last, since it discards the trained weights."""
    draw(page, [])
    # By this clock a frame has time for one piece of work, so training is sure to outlast the test.
    page.evaluate("{ let now = 0; performance.now = () => now += 15; }")
    page.click("#retrain")
    page.drag("#pad", [(0.5, 0.2), (0.5, 0.8)])
    assert len(votes(page)) == 50
    assert text(page, "status").startswith("Epoch")
