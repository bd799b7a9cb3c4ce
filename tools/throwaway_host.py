"""Runs a command as root on a view of this machine that vanishes when the command ends.

It has its own accounts, homes and processes, and no network but loopback.
"""

import fcntl
import os
import socket
import stat
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from . import ROOT

NAMESPACES = ["unshare", "--mount", "--net", "--uts", "--pid", "--kill-child", "--mount-proc"]
_SET_FLAGS, _UP = 0x8914, 1  # SIOCSIFFLAGS, IFF_UP
_SCRATCH = Path("/run")
_HOMES = _SCRATCH / "throwaway-homes"


def obstacle() -> str:
    """Why this machine cannot do it, if it cannot."""
    if os.geteuid() != 0:
        return "Making accounts takes root."
    tried = subprocess.run([*NAMESPACES, "true"], capture_output=True, text=True)
    if tried.returncode:
        return f"This machine allows no namespaces: {tried.stderr.strip()}"
    closed = [folder for folder in _installation() if _is_closed(folder)]
    return f"Other accounts may not enter {closed[0]}." if closed else ""


def is_inside() -> bool:
    return _HOMES.is_mount()


def run(command: list[str], seconds: float | None = None) -> int:
    with tempfile.TemporaryDirectory() as homes:  # on disk: a class's builds can be large
        inside = [sys.executable, "-m", "tools.throwaway_host", homes, *command]
        return subprocess.run([*NAMESPACES, *inside], cwd=ROOT, timeout=seconds).returncode


def _installation() -> list[Path]:
    return sorted({Path(folder).resolve() for folder in (sys.base_prefix, sys.prefix, ROOT)})


def _is_closed(folder: Path) -> bool:
    return not folder.stat().st_mode & stat.S_IXOTH


def _mount(*arguments: object) -> None:
    subprocess.run(["mount", "--no-mtab", *map(str, arguments)], check=True)


def hide(folder: Path, mode: str) -> None:
    """Puts an empty folder in its place, but for Python and the checkout."""
    _mount("-t", "tmpfs", "-o", f"mode={mode}", "tmpfs", folder)
    for number, kept in enumerate(_installation()):
        if kept.is_relative_to(folder):
            kept.mkdir(parents=True, exist_ok=True)
            _mount("--bind", _SCRATCH / f"kept{number}", kept)


def _show_the_installation() -> None:
    """Python or the checkout may be in a private home. That is hidden, and they alone put back."""
    for number, folder in enumerate(_installation()):
        (_SCRATCH / f"kept{number}").mkdir()
        _mount("--bind", folder, _SCRATCH / f"kept{number}")
    for folder in _installation():
        for parent in reversed(folder.parents):
            if _is_closed(parent):
                hide(parent, mode="755")


def _set_up(homes: str) -> None:
    os.umask(0o022)
    _mount("-t", "tmpfs", "-o", "mode=755", "tmpfs", _SCRATCH)
    for folder in (_HOMES, _SCRATCH / "etc", _SCRATCH / "work"):
        folder.mkdir()
    os.chmod(homes, 0o755)
    _mount("--bind", homes, _HOMES)
    layers = f"lowerdir=/etc,upperdir={_SCRATCH}/etc,workdir={_SCRATCH}/work"
    _mount("-t", "overlay", "-o", layers, "overlay", "/etc")
    subprocess.run(["useradd", "--defaults", f"--base-dir={_HOMES}"], check=True)
    _show_the_installation()
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))


if __name__ == "__main__":
    if os.getpid() != 1:
        sys.exit("This would change the real machine. Call tools.throwaway_host.run instead.")
    _set_up(sys.argv[1])
    os.chdir(ROOT)
    # The shell stays as process 1 and reaps orphans: a dead server would otherwise seem alive.
    os.execvp("sh", ["sh", "-c", '"$@"; exit', "sh", *sys.argv[2:]])
