import subprocess
import sys


def test_the_api_starts_without_loading_the_pages():
    script = "import sys, api.app; api.app.create_app(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert {"api.web", "api.web.app", "babel", "jinja2"} & set(loaded.stdout.split()) == {"api.web"}
