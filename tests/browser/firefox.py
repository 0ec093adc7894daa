"""This machine's Firefox. Playwright cannot drive the ESR, so this speaks WebDriver BiDi to it."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from itertools import count

from websockets.sync.client import connect

from tests.stack import eventually

# Remote control itself turns off updates and the like. With no DNS, only the stack is reached.
_QUIET = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "toolkit.telemetry.unified": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "intl.accept_languages": "en",
}


class Tab:
    def __init__(self, socket):
        self._socket, self._ids = socket, count()
        self._send("session.new", capabilities={})
        self._context = self._send("browsingContext.getTree")["result"]["contexts"][0]["context"]

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        return json.loads(self._socket.recv(60))

    def goto(self, url):
        reply = self._send("browsingContext.navigate", context=self._context, url=url, wait="complete")
        assert reply["type"] == "success", reply

    def run(self, script):
        """Its value, or None if it threw or the page was being replaced."""
        target = {"context": self._context}
        reply = self._send("script.evaluate", expression=script, target=target, awaitPromise=False)
        return reply.get("result", {}).get("result", {}).get("value")

    def on(self, selector, action):
        """Waits for the element in a loaded page, and calls it `it` in the script."""
        found = f"document.readyState === 'complete' && document.querySelector({json.dumps(selector)})"
        eventually(lambda: self.run(f"(it => !!it && ({action}, true))({found})"))

    def click(self, selector):
        self.on(selector, "it.click()")

    def fill(self, selector, text):
        self.on(
            selector,
            f"it.focus(), it.select(), document.execCommand('insertText', false, {json.dumps(text)})",
        )


@contextmanager
def firefox(profile):
    program = os.environ.get("FIREFOX") or shutil.which("firefox-esr") or shutil.which("firefox")
    assert program, "This test needs Firefox: put it on PATH, or set FIREFOX to its program."
    preferences = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in _QUIET.items())
    (profile / "user.js").write_text("".join(preferences))
    command = [program, "--headless", "--no-remote", "--remote-debugging-port=0", "--profile", profile]
    with subprocess.Popen(command, env=os.environ | {"HOME": str(profile)}) as process:
        try:
            written = profile / "WebDriverBiDiServer.json"
            server = json.loads(eventually(lambda: written.exists() and written.read_text()))
            with connect(f"ws://{server['ws_host']}:{server['ws_port']}/session", proxy=None) as socket:
                yield Tab(socket)
        finally:
            process.kill()
