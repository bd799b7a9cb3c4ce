"""A class on one machine. As root, in a folder of the hub's own: jupyterhub -f THIS_FILE"""

import grp
import os
import pwd
import shutil
import sys
from pathlib import Path
from typing import Any

from traitlets.config import Config

GROUP = "fused-course"  # enrol.py fills it
RUNTIME = Path("/run/fused-course")
GPU_LOCK = RUNTIME / "gpu.lock"
BASE_PORT = 20000  # Linux hands out ports from 32768 up
PROGRAMS = Path(sys.executable).parent
PROXY = PROGRAMS / "configurable-http-proxy"

c: Config = get_config()  # type: ignore[name-defined]  # noqa: F821

# JupyterHub would log any other exception from this file, and start with its defaults.
if os.geteuid() != 0:
    sys.exit("The hub must run as root, to start each learner's server under their own account.")
if not PROXY.exists():
    sys.exit(f"The proxy is missing: npm install -g --prefix {PROGRAMS.parent} {PROXY.name}")
if GROUP not in {group.gr_name for group in grp.getgrall()}:
    sys.exit(f"There is no group {GROUP}, so nobody could log in. Run enrol.py first.")

# Passwords cross this connection. Add a certificate before opening it to a network.
c.JupyterHub.bind_url = "http://127.0.0.1:8000"
c.ConfigurableHTTPProxy.command = [str(PROXY)]

c.JupyterHub.authenticator_class = "pam"
c.PAMAuthenticator.allowed_groups = {GROUP}
c.Authenticator.allow_existing_users = False  # so that leaving the group ends the right to log in

c.JupyterHub.spawner_class = "localprocess"
c.Spawner.cmd = [sys.executable, str(Path(__file__).resolve().with_name("start_server.py"))]
c.Spawner.default_url = "/lab/tree/start.ipynb"
c.Spawner.http_timeout = 300  # a whole class logs in within the same minute

# The folder is root's, so a learner can take the lock but cannot replace it.
RUNTIME.mkdir(exist_ok=True)
RUNTIME.chmod(0o755)
GPU_LOCK.touch()
GPU_LOCK.chmod(0o660)
shutil.chown(GPU_LOCK, group=GROUP)

# FUSED_COURSE_CACHE is not passed on: each learner's cache is in their own home.
_PASSED_ON = [
    "CUDA_HOME",
    "CUDA_VISIBLE_DEVICES",
    "CXX",
    "FUSED_COURSE_BACKEND",
    "FUSED_COURSE_CACHE_MB",
]
c.Spawner.environment = {
    **{name: os.environ[name] for name in _PASSED_ON if name in os.environ},
    "PATH": os.pathsep.join([str(PROGRAMS), os.environ["PATH"]]),
    "FUSED_COURSE_GPU_LOCK": str(GPU_LOCK),
    # The limit is on the wall clock, and the class shares the cores.
    "FUSED_COURSE_TIMEOUT": os.environ.get("FUSED_COURSE_TIMEOUT", "60"),
    "OMP_NUM_THREADS": "1",  # or each learner's PyTorch starts a thread for every core
}


def keep_apart(spawner: Any) -> None:
    """Gives a learner a port for their server, and a private folder for their kernels' sockets."""
    spawner.port = BASE_PORT + spawner.user.id
    account = pwd.getpwnam(spawner.user.name)
    folder = RUNTIME / str(account.pw_uid)  # in a home, a socket's path could pass 107 bytes
    folder.mkdir(mode=0o700, exist_ok=True)
    os.chown(folder, account.pw_uid, account.pw_gid)
    spawner.environment = {**spawner.environment, "JUPYTER_RUNTIME_DIR": str(folder)}


# Jupyter picks a free port some seconds before it binds it. Learners who start together can
# draw the same one, and then one of them has no server, or a kernel that never answers.
c.Spawner.pre_spawn_hook = keep_apart
c.Spawner.args = ["--KernelManager.transport=ipc"]
