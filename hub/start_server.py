"""What the hub runs under a learner's account: adds the lessons they lack, then serves them."""

import os
import subprocess
import sys
from pathlib import Path

if __name__ == "__main__":
    lessons = Path.home() / "my-lessons"
    # -P keeps a learner's own torch.py, say, from stopping their server.
    python = [sys.executable, "-P", "-m"]
    subprocess.run([*python, "course_utils", "lab", lessons, "--copy-only"], check=True)
    server = [*python, "jupyterhub.singleuser", f"--ServerApp.root_dir={lessons}"]
    os.execv(sys.executable, [*server, *sys.argv[1:]])
