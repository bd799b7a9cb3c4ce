"""What the hub runs under a learner's account: adds the lessons they lack, then serves them."""

import os
import subprocess
import sys
from pathlib import Path

from inherited_socket import HubServerApp
from jupyter_server.serverapp import ServerApp
from jupyterhub.singleuser.extension import JupyterHubSingleUser  # type: ignore[import-untyped]


def serve(server: type[ServerApp]) -> None:
    # torch.compile runs code from TMPDIR/torchinductor_NAME. In /tmp, a classmate could make that.
    temporary = Path.home() / ".tmp"
    temporary.mkdir(mode=0o700, exist_ok=True)
    os.environ["TMPDIR"] = str(temporary)

    lessons = Path.home() / "my-lessons"
    # -P keeps a learner's own torch.py, say, from stopping their server.
    copy = [sys.executable, "-P", "-m", "course_utils", "lab", str(lessons), "--copy-only"]
    subprocess.run(copy, check=True)
    JupyterHubSingleUser.serverapp_class = server
    JupyterHubSingleUser.launch_instance([f"--ServerApp.root_dir={lessons}", *sys.argv[1:]])


if __name__ == "__main__":
    serve(HubServerApp)
