"""Runs a command as root on the login node of a Slurm cluster that vanishes when the command ends.

The login node is a throwaway host. Each other node has its own name, address, processes and /tmp,
and all share the accounts and the homes. A node's one "GPU" is a placeholder for Slurm to allot.
"""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil  # type: ignore[import-untyped]

from . import throwaway_host

# Reserved for documentation, and routed nowhere but between these namespaces.
ADDRESSES = {"login": "192.0.2.1", "node1": "192.0.2.11", "node2": "192.0.2.12"}
NODES = ["node1", "node2"]
FOLDER = Path("/run/slurm")  # state and logs

_PACKAGES = {
    "ip": "iproute2",
    "munged": "munge",
    "sbatch": "slurm-client",
    "slurmctld": "slurmctld",
    "slurmd": "slurmd",
}
_PROXY = "configurable-http-proxy"
# No cgroups, which are the real machine's.
_SLURM_CONF = f"""
ClusterName=throwaway
SlurmctldHost=login
StateSaveLocation={FOLDER}/state
SlurmctldPidFile={FOLDER}/slurmctld.pid
SlurmctldLogFile={FOLDER}/slurmctld.log
SlurmdSpoolDir={FOLDER}/%n
SlurmdPidFile={FOLDER}/%n.pid
SlurmdLogFile={FOLDER}/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
SlurmdTimeout=30
ReturnToService=2
GresTypes=gpu
NodeName={",".join(NODES)} CPUs=4 RealMemory=16000 Gres=gpu:1
PartitionName=all Nodes=ALL Default=YES
"""


def obstacle() -> str:
    if missing := [package for name, package in _PACKAGES.items() if not shutil.which(name)]:
        return f"This needs: apt install --no-install-recommends {' '.join(missing)}"
    if not Path(sys.executable).with_name(_PROXY).exists():
        return f"This needs: npm install -g --prefix {sys.prefix} {_PROXY}"
    return ""


def wait_until(condition: Callable[[], object], what: str, seconds: float = 180) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s until {what}.")
        time.sleep(0.5)


def crash(node: str) -> None:
    """Kills every process of the node at once, Slurm's own too."""
    psutil.Process(int((FOLDER / f"{node}.init").read_text())).kill()


def _ip(arguments: str) -> None:
    subprocess.run(["ip", *arguments.split()], check=True)


def _start_munge() -> None:
    folder = Path("/run/munge")  # where Slurm looks for the socket
    folder.mkdir()
    (folder / "key").touch(mode=0o600)
    (folder / "key").write_bytes(os.urandom(128))
    files = [f"--{kind}-file={folder}/{kind}" for kind in ("key", "log", "pid", "seed")]
    subprocess.run(["munged", *files], check=True)


def _start_node(name: str) -> None:
    command = [*throwaway_host.NAMESPACES, sys.executable, "-m", __spec__.name, "--node", name]
    node = psutil.Popen(command, stdin=subprocess.PIPE)
    wait_until(node.children, f"{name} has its namespaces")
    (init,) = node.children()
    (FOLDER / f"{name}.init").write_text(str(init.pid))
    _ip(f"link add name {name} up master switch type veth peer name eth0 netns {init.pid}")
    node.stdin.close()


def _be_a_node(name: str) -> None:
    sys.stdin.read()  # until it has its network card
    socket.sethostname(name)
    throwaway_host.hide(Path("/tmp"), mode="1777")
    throwaway_host.hide(Path("/run/fused-course"), mode="755")  # the hub's sockets
    _ip(f"address add {ADDRESSES[name]}/24 dev eth0")
    for device in ("lo", "eth0"):
        _ip(f"link set {device} up")
    subprocess.run(["slurmd"], check=True)
    while True:  # as process 1
        os.wait()


def _be_the_login_node() -> None:
    socket.sethostname("login")
    throwaway_host.hide(Path("/tmp"), mode="1777")
    hosts = {"localhost": "127.0.0.1", **ADDRESSES}
    Path("/etc/hosts").write_text("".join(f"{hosts[name]} {name}\n" for name in hosts))
    Path("/etc/slurm/slurm.conf").write_text(_SLURM_CONF)
    Path("/etc/slurm/gres.conf").write_text("Name=gpu File=/dev/full\n")
    os.environ.pop("SLURM_CONF", None)
    for folder in (FOLDER, Path("/run/fused-course")):
        folder.mkdir()
    _ip("link add name switch up type bridge")
    _ip(f"address add {ADDRESSES['login']}/24 dev switch")
    _start_munge()
    subprocess.run(["slurmctld"], check=True)
    for name in NODES:
        _start_node(name)
    idle = ["sinfo", "--noheader", "--Node", "--responding", "--states=idle", "--format=%N"]
    wait_until(lambda: subprocess.check_output(idle, text=True).split() == NODES, "nodes are idle")


if __name__ == "__main__":
    if not throwaway_host.is_inside():
        again = [sys.executable, "-m", __spec__.name, *sys.argv[1:]]
        sys.exit(throwaway_host.obstacle() or obstacle() or throwaway_host.run(again))
    if sys.argv[1] == "--node":
        _be_a_node(sys.argv[2])
    _be_the_login_node()
    sys.exit(subprocess.run(sys.argv[1:]).returncode)
