"""Drives a headless Chromium by the DevTools protocol, over a pair of pipes."""

import base64
import json
import os
import select
import shutil
import subprocess

import pytest

PATIENCE = 180  # seconds, after which a browser that gives no answer is taken to hang
FLAGS = ["--headless", "--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND"]


def skip_outside_ci(reason):
    assert os.environ.get("CI") != "true", reason
    pytest.skip(reason)


def offline_browser():
    """The command for a headless Chromium with no network. Skips the test if there is none."""
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if program is None:
        skip_outside_ci("there is no chromium")
    return [program, *FLAGS]


class Chromium:
    """One tab with no network. Use it in a `with` statement."""

    def __init__(self, profile):
        browser = [*offline_browser(), "--remote-debugging-pipe", f"--user-data-dir={profile}"]
        # Chromium reads commands from descriptor 3, and answers on descriptor 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", *browser]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.unread = b""
        self.last_id = 0
        self.session = {}
        self.events = []

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.terminate()
        self.process.communicate(timeout=PATIENCE)

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], PATIENCE)[0], "Chromium hangs"
            data = os.read(self.process.stdout.fileno(), 1 << 20)
            assert data, "Chromium has exited"
            self.unread += data
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **parameters):
        self.last_id += 1
        message = {"id": self.last_id, "method": method, "params": parameters, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while (reply := self.receive()).get("id") != self.last_id:
            self.events.append(reply)
        assert "error" not in reply, reply
        return reply["result"]

    def events_named(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, path, width, height):
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Page", "Network", "Log"):
            self.call(f"{domain}.enable")
        self.resize(width, height)
        self.call("Page.navigate", url=path.as_uri())
        while not self.events_named("Page.loadEventFired"):
            self.events.append(self.receive())

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def evaluate(self, script):
        reply = self.call(
            "Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def wait_until(self, condition):
        self.evaluate(f"""new Promise(done => {{
            const check = () => ({condition}) ? done() : requestAnimationFrame(check);
            check();
        }})""")

    def next_frame(self):
        self.evaluate("new Promise(requestAnimationFrame)")

    def drag(self, selector, points, touch=False):
        """Presses, moves and releases. Coordinates run from 0 to 1 across the element."""
        box = self.evaluate(f"""{{
            const target = document.querySelector({selector!r});
            target.scrollIntoView({{block: "nearest"}});
            target.getBoundingClientRect().toJSON();
        }}""")
        places = [
            {"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]} for x, y in points
        ]
        if touch:
            for i, place in enumerate(places):
                kind = "touchMove" if i else "touchStart"
                self.call("Input.dispatchTouchEvent", type=kind, touchPoints=[place])
            self.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
        else:
            kinds = ["mousePressed", *["mouseMoved"] * (len(places) - 1), "mouseReleased"]
            for kind, place in zip(kinds, [*places, places[-1]], strict=True):
                self.call(
                    "Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place
                )
        self.next_frame()

    def click(self, selector):
        self.drag(selector, [(0.5, 0.5)])

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
