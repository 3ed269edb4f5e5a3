import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.support.programs import plain_environment

# It imports all that `uqviewer train` does, and the hub's library before any of it.
START_FROM_THE_HUB = """
import huggingface_hub.constants
import uqviewer.commissioning.build
from uqviewer.training.planning import open_recipe
from uqviewer.training.starting import random_network, take_starting_weights

recipe = open_recipe("prostate-t2")
take_starting_weights(random_network(recipe), recipe)
"""


def test_a_download_that_a_recipe_asks_for_tells_the_hub_nothing_else(tmp_path):
    requests = []

    class EmptyHub(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append((self.path, str(self.headers)))
            self.send_error(404)

        do_HEAD = do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), EmptyHub) as hub:
        threading.Thread(target=hub.serve_forever).start()
        settings = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path),
            "HF_TOKEN": "made-up",
        }
        done = subprocess.run(
            [sys.executable, "-c", START_FROM_THE_HUB],
            env=plain_environment() | settings,
            capture_output=True,
            text=True,
        )
        hub.shutdown()
    assert "Cannot get ResNet-18 weights" in done.stderr
    asked_for = "/timm/resnet18.a1_in1k/resolve/main/model.safetensors"
    assert {path for path, _ in requests} == {asked_for}
    assert not any(word in headers for _, headers in requests for word in ("torch/", "made-up"))
