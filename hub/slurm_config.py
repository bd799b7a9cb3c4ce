"""A class on Slurm. As root, in a folder of the hub's own: jupyterhub -f THIS_FILE

It is the class of jupyterhub_config.py, with each learner's server in a job.
"""

import importlib.util
import os
import shutil
import sys
from pathlib import Path

from traitlets.config import Config

HERE = Path(__file__).resolve().parent

c: Config = get_config()  # type: ignore[name-defined]  # noqa: F821
load_subconfig(str(HERE / "jupyterhub_config.py"))  # type: ignore[name-defined]  # noqa: F821

if not importlib.util.find_spec("batchspawner"):
    sys.exit(f"batchspawner is missing: pip install -r {HERE / 'slurm_requirements.txt'}")
if not shutil.which("sbatch"):
    sys.exit("sbatch is not on PATH. The hub must run on a machine that can submit jobs.")
if not os.environ.get("FUSED_COURSE_HUB_IP"):
    sys.exit("Set FUSED_COURSE_HUB_IP to this machine's address on the nodes' network.")

from slurm_spawner import JobSpawner  # noqa: E402

c.JupyterHub.hub_ip = os.environ["FUSED_COURSE_HUB_IP"]
c.JupyterHub.init_spawners_timeout = 0  # running jobs cannot be reached until the hub listens
c.JupyterHub.spawner_class = JobSpawner
c.Spawner.cmd = [sys.executable, str(HERE / "slurm_server.py")]
c.Spawner.start_timeout = 900  # the wait in the queue, and the server's start
c.Spawner.env_keep = ["LANG", "LC_ALL", "LD_LIBRARY_PATH", "PYTHONPATH", "SLURM_CONF"]

c.SlurmSpawner.req_gres = "gpu:1"
c.SlurmSpawner.req_nprocs = "2"
c.SlurmSpawner.req_memory = "8G"
c.SlurmSpawner.req_runtime = "8:00:00"

# Slurm gives each job a GPU of its own, and says which.
del c.Spawner.environment["FUSED_COURSE_GPU_LOCK"]
c.Spawner.environment.pop("CUDA_VISIBLE_DEVICES", None)
