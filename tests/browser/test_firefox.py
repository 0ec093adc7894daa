"""Browsers differ in what Back and reload put into a form."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from tests.browser.firefox import firefox
from tests.stack import ok


@contextmanager
def without_no_store(url):
    """A proxy that changes Cache-Control. With no-store, Firefox would refill no form anyway."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection((stack.hostname, stack.port)) as service, suppress(ConnectionError):
                other = {service: self.request, self.request: service}
                while data := (source := select.select([*other], [], [])[0][0]).recv(65536):
                    other[source].sendall(data.replace(b"no-store", b"no-cache"))

    stack = urlsplit(url)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def test_back_and_reload_revive_nothing_in_firefox(api, tmp_path):
    agent = api.new_agent(definition={"constraints": ["A.", "B.", "C."]})
    link = ok(api.post("/sign-in-links", json={"page": f"/agents/{agent}/edit"}))["path"]
    with without_no_store(api.url) as url, firefox(tmp_path) as tab:
        tab.goto(url + link)
        tab.click("main button")
        tab.fill("#description", "The first writer's.")
        tab.click("[name='capabilities.delegation']")
        tab.click("#rules-tab")
        tab.fill("[name=constraints]", " ")
        tab.click(".sticky button")
        tab.on("#definition", "null")
        api.edit(agent, description="The second's.", definition={"capabilities": {"delegation": False}})

        tab.run("history.back()")
        tab.on("form.editor:not([aria-busy])", "it.dataset.old = ''")
        assert tab.run("document.querySelector('#description').value") == "The second's."
        api.edit(agent, description="The third's.")
        tab.run("location.reload()")
        tab.fill("form.editor:not([data-old]) #name", "Renamed")
        tab.click(".sticky button")
        tab.on("#definition", "null")

    saved = ok(api.get(f"/agents/{agent}"))
    assert (saved["name"], saved["description"]) == ("Renamed", "The third's.")
    assert saved["definition"]["constraints"] == ["B.", "C."]
    assert not saved["definition"]["capabilities"]["delegation"]
