"""A small real model for trying things out, served by an Ollama of our own."""

import os
import shutil
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import IO

from domain.errors import Unavailable
from services.runtime.paths import cache_dir
from stack.cache import build_once, run_module
from stack.ports import HOST, reserved_port
from stack.programs import program
from stack.supervisor import ChildProcess, environment_without, run_to_end

REPOSITORY = "HuggingFaceTB/SmolLM2-360M-Instruct"
MODEL = "smollm2-360m-instruct"
# Use the model's full context, and cap answers in case it loops.
MODELFILE = """\
FROM .
PARAMETER num_ctx 8192
PARAMETER num_predict 1024
"""


class Ollama(ChildProcess):
    def __init__(self, folder: Path, path: Path, port: int) -> None:
        self.base_url = f"http://{HOST}:{port}/v1"
        self.environment = environment_without("OLLAMA_") | {
            "HOME": str(folder / "ollama"),
            "OLLAMA_HOST": f"{HOST}:{port}",
            "OLLAMA_MODELS": str(_models()),
            "OLLAMA_KEEP_ALIVE": "30m",
            "OLLAMA_NO_CLOUD": "1",
        }
        super().__init__("ollama", folder, [path, "serve"], self.environment)


@asynccontextmanager
async def running_local_model(folder: Path) -> AsyncIterator[Ollama]:
    """A server that offers `MODEL` at `.base_url`. Stacks share the weights; each has its own server."""
    folder = folder.resolve()

    async def fetch(held: IO[str]) -> None:
        print(f"Downloading {REPOSITORY} (700 MB, once).", file=sys.stderr)
        # Outside the folder being built, so that a failed import does not cost a second download.
        weights = cache_dir() / "downloads" / MODEL
        if not await run_module(__name__, weights, sharing=held):
            raise Unavailable(
                "Could not download {model} from Hugging Face. To use a model of your own, set "
                "EVALUABLE_MODEL, OPENAI_BASE_URL and OPENAI_API_KEY.",
                model=REPOSITORY,
            )
        await _import(weights, folder)
        shutil.rmtree(weights)

    await build_once(_models(), fetch)
    async with _serving(folder) as server:
        yield server


@asynccontextmanager
async def _serving(folder: Path) -> AsyncIterator[Ollama]:
    with reserved_port() as port:
        async with Ollama(folder, await program("ollama"), port) as server:
            await server.until(lambda: server.listens(port))
            yield server


async def _import(weights: Path, folder: Path) -> None:
    modelfile = weights / "Modelfile"
    modelfile.write_text(MODELFILE)
    async with _serving(folder) as server:
        print("Importing the model into Ollama.", file=sys.stderr)
        await run_to_end(
            "ollama",
            *(await program("ollama"), "create", MODEL, "--file", modelfile, "--quantize", "q8_0"),
            environment=server.environment,
        )
    # Ollama keeps the unquantised copies, which are four times the size of the model.
    manifest = next(_models().glob("manifests/**/latest")).read_text()
    for blob in _models().glob("blobs/*"):
        if blob.name.removeprefix("sha256-") not in manifest:
            blob.unlink()


def _models() -> Path:
    return cache_dir() / "models" / MODEL


def _download(weights: str) -> None:
    import huggingface_hub

    huggingface_hub.snapshot_download(
        REPOSITORY,
        local_dir=weights,
        allow_patterns=["model.safetensors", "*config.json", "tokenizer.json", "special_tokens_map.json"],
        token=False,
    )


if __name__ == "__main__":
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    try:
        _download(sys.argv[1])
    except Exception as error:
        sys.exit(str(error))
