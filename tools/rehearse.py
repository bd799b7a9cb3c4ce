"""Starts hub/ on a throwaway host, and has a class log in and run a lesson at once. Needs root."""

import argparse
import contextlib
import functools
import json
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import psutil  # type: ignore[import-untyped]
import requests
import websocket

from . import ROOT, throwaway_host

HUB = "http://127.0.0.1:800"
HUB_FOLDER = Path("/run/hub")  # its database and logs, on the throwaway host
LESSONS = {path.name[:2]: path for path in sorted(ROOT.glob("solutions/*.ipynb"))}


class Learner:
    """Uses the hub as a browser would, with a password and cookies and no API token."""

    def __init__(self, name: str, password: str, host: str = HUB) -> None:
        self.name, self.password, self.host, self.server = name, password, host, f"/user/{name}/"
        self.browser = requests.Session()
        self.browser.trust_env = False  # no proxy

    def request(self, method: str, base: str, path: str, body: Any = None) -> requests.Response:
        xsrf = {"X-XSRFToken": self.browser.cookies.get("_xsrf", path=base) or ""}
        reply = self.browser.request(method, self.host + base + path, json=body, headers=xsrf)
        reply.raise_for_status()
        return reply

    def log_in(self) -> None:
        xsrf = self.browser.get(f"{self.host}/hub/login").cookies["_xsrf"]
        form = {"username": self.name, "password": self.password, "_xsrf": xsrf}
        page = self.browser.post(f"{self.host}/hub/login", form)
        page.raise_for_status()
        deadline = time.monotonic() + 600
        while not page.url.startswith(self.host + self.server):
            if time.monotonic() > deadline:
                raise TimeoutError(f"{self.name}'s server did not start")
            time.sleep(0.5)
            page = self.request("GET", "/hub/", f"spawn-pending/{self.name}")

    @functools.cached_property
    def kernel(self) -> str:
        return str(self.request("POST", self.server, "api/kernels").json()["id"])

    def run(self, *cells: str) -> list[str]:
        """Sends every cell, as "Run All" does, and returns what each printed or raised."""
        url = f"{self.host}{self.server}api/kernels/{self.kernel}/channels"
        cookie = self.browser.prepare_request(requests.Request("GET", url)).headers["Cookie"]
        outputs = {uuid.uuid4().hex: "" for _ in cells}
        channel = websocket.create_connection(f"ws{url[4:]}", cookie=cookie, http_no_proxy=["*"])
        with contextlib.closing(channel):
            for key, code in zip(outputs, cells, strict=True):
                header = {"msg_id": key, "msg_type": "execute_request", "version": "5.3"}
                content = {"code": code, "silent": False, "stop_on_error": False}
                request = {"header": header, "content": content, "channel": "shell"}
                channel.send(json.dumps({**request, "parent_header": {}, "metadata": {}}))
            while frame := channel.recv():  # which also answers the server's pings
                if isinstance(frame, bytes):  # a widget's picture
                    continue
                message = json.loads(frame)
                cell, content = message["parent_header"].get("msg_id"), message["content"]
                if content.get("execution_state") in ("restarting", "dead"):
                    break
                if cell in outputs and message["msg_type"] == "stream":
                    outputs[cell] += content["text"]
                if cell in outputs and message["msg_type"] == "error":
                    outputs[cell] += f"{content['ename']}: {content['evalue']}"
                if cell == key and content.get("execution_state") == "idle":
                    return list(outputs.values())
        raise ConnectionError(f"{self.name}'s kernel died, or its server hung up")


def code_cells(solution: Path) -> list[tuple[str, str]]:
    """Each cell's source, and what it printed."""
    return [
        ("".join(cell["source"]), "".join("".join(out.get("text", "")) for out in cell["outputs"]))
        for cell in json.loads(solution.read_bytes())["cells"]
        if cell["cell_type"] == "code"
    ]


def enrol(*names: str) -> list[Learner]:
    if not throwaway_host.is_inside():
        sys.exit("These accounts are for a throwaway host only.")
    lines = subprocess.check_output([sys.executable, ROOT / "hub/enrol.py", *names], text=True)
    return [Learner(*line.split(",")) for line in lines.splitlines()]


def start_hub(config: str = "jupyterhub_config.py", *options: str) -> subprocess.Popen[bytes]:
    """It ends with the throwaway host."""
    command = [sys.executable, "-m", "jupyterhub", f"--config={ROOT}/hub/{config}", *options]
    HUB_FOLDER.mkdir(mode=0o700, exist_ok=True)
    log = HUB_FOLDER / "hub.log"
    with log.open("w") as output:
        hub = subprocess.Popen(command, cwd=HUB_FOLDER, stdout=output, stderr=output)
    while "JupyterHub is now running" not in log.read_text():
        if hub.poll() is not None:
            sys.exit(f"The hub did not start:\n{log.read_text()[-2000:]}")
        time.sleep(0.1)
    return hub


def print_logs() -> None:
    subprocess.run(["tail", "--verbose", "--lines=30", *sorted(HUB_FOLDER.rglob("*.log"))])


def rehearse(learners: list[Learner], solution: Path) -> None:
    sources, expected = zip(*code_cells(solution), strict=True)
    with ThreadPoolExecutor(len(learners)) as threads:
        start = time.monotonic()
        list(threads.map(Learner.log_in, learners))
        print(f"All logged in within {time.monotonic() - start:.0f} s.", flush=True)
        start = time.monotonic()
        results = list(threads.map(lambda learner: learner.run(*sources), learners))
    for learner, outputs in zip(learners, results, strict=True):
        for printed, wanted in zip(outputs, expected, strict=True):
            if printed != wanted:
                raise ValueError(f"a cell of {learner.name}'s printed {printed!r}, not {wanted!r}")
    print(f"All finished with the right outputs within {time.monotonic() - start:.0f} s.")
    # PSS, which counts once the libraries that the learners share.
    memory = [each.info["memory_full_info"] for each in psutil.process_iter(["memory_full_info"])]
    print(f"The hub and the class hold {sum(each.pss for each in memory if each) / 1e9:.1f} GB.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--learners", type=int, default=8, help="default: 8")
    parser.add_argument("--lesson", choices=LESSONS, default="01", help="default: 01")
    options = parser.parse_args()
    if options.learners < 1:
        parser.error("--learners must be at least 1")
    if not throwaway_host.is_inside():
        again = [sys.executable, "-m", "tools.rehearse", *sys.argv[1:]]
        sys.exit(throwaway_host.obstacle() or throwaway_host.run(again))
    learners = enrol(*(f"learner{number + 1}" for number in range(options.learners)))
    start_hub()
    try:
        rehearse(learners, LESSONS[options.lesson])
    except (OSError, ValueError, websocket.WebSocketException) as error:
        print_logs()
        sys.exit(f"The rehearsal failed: {error}")


if __name__ == "__main__":
    main()
