"""Times a warm read of a prompt, and a start without the service: `python -m benchmarks.client`."""

import asyncio
import statistics
import subprocess
import sys
import tempfile
import time

from evaluable import AsyncClient, Client
from tests.prompt_server import PromptServer

READS = 20_000
VALUES = {f"name{n}": f"value {n}" for n in range(10)}
START = "import evaluable, sys; evaluable.Client(sys.argv[1], 't', cache_dir=sys.argv[2]).prompt('support')"


def text(characters: int, variables: int) -> str:
    filler = ("Answer briefly. " * characters)[: characters // (variables + 1)]
    return filler + "".join(f"{{{{name{n}}}}}{filler}" for n in range(variables))


async def reads(client: Client | AsyncClient) -> str:
    times = []
    for _ in range(READS):
        began = time.perf_counter()
        prompt = client.prompt("support", VALUES)
        if isinstance(client, AsyncClient):
            await prompt
        times.append((time.perf_counter() - began) * 1e6)
    client.close()
    return f"{statistics.median(times):.1f} ({statistics.quantiles(times, n=100)[-1]:.1f})"


def start(url: str, folder: str) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", START, url, folder], check=True, capture_output=True)
    return time.perf_counter() - began


def main() -> None:
    print("| Characters | Variables | `Client`, median (p99) µs | `AsyncClient` |\n|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        with PromptServer() as server:
            for characters, variables in ((2000, 0), (2000, 3), (20_000, 10), (100_000, 10)):
                server.prompt |= {"prompt": text(characters, variables), "variables": [*VALUES][:variables]}
                clients = (kind(server.url, "t", cache_dir=False) for kind in (Client, AsyncClient))
                cells = " | ".join(asyncio.run(reads(each)) for each in clients)
                print(f"| {characters:,} | {variables} | {cells} |")
            server.prompt["variables"] = []
            up = start(server.url, folder)
            server.answering.clear()
            hanging = start(server.url, folder)
        down = start(server.url, folder)
    print(f"\nA process reads its first prompt in {up:.2f} s.")
    print(f"With the service down it takes {down:.2f} s, and with one that hangs {hanging:.2f} s.")


if __name__ == "__main__":
    main()
