"""Runs a learner's server as a Slurm job under their account, and reaches it by a tunnel."""

import asyncio
import os
import pwd
import shlex
from typing import Any

import batchspawner  # type: ignore[import-not-found, import-untyped, unused-ignore]
from jupyterhub.apihandlers import default_handlers  # type: ignore[import-untyped]
from jupyterhub.spawner import SpawnException  # type: ignore[import-untyped]
from socket_spawner import ReachedBySocket
from tunnel import ROUTE, Tunnel, TunnelHandler, digest_of

LOG = "fused-course-job.log"  # in the learner's home

# The token is in the job's environment alone, and never in its script or on a command line.
_SCRIPT = """#!/bin/bash
#SBATCH --job-name=fused-course --export=ALL --no-requeue --open-mode=append
{% for flag, value in {
    "account": account, "cpus-per-task": nprocs, "gres": gres, "mem": memory,
    "partition": partition, "qos": qos, "reservation": reservation, "time": runtime,
}.items() if value %}#SBATCH --{{ flag }}={{ value }}
{% endfor %}#SBATCH {{ options }}
{{ prologue }}
exec {{ cmd }}
"""

# batchspawner's handler is for a job to report its port, but sets whichever attribute of the
# spawner it is sent. Among those are commands that the hub runs as root.
default_handlers.remove(("/api/batchspawner", batchspawner.api.BatchSpawnerAPIHandler))
default_handlers.append((f"/api/{ROUTE}", TunnelHandler))


class JobFailed(SpawnException):  # type: ignore[misc]
    def __init__(self, message: str) -> None:
        super().__init__(message, reason="slurm")
        self.jupyterhub_message = message  # which the page shows after a reload too


class JobSpawner(ReachedBySocket, batchspawner.SlurmSpawner):  # type: ignore[misc]
    # Slurm makes the log with this umask, and the job inherits it: a home may be open to others.
    # setsid keeps a process of the learner's away from the hub's terminal.
    exec_prefix = "umask 077; setsid --wait setpriv --reuid={uid} --regid={gid} --init-groups"
    batch_submit_cmd = "sbatch --parsable --chdir={quoted_home} --output=" + LOG
    batch_script = _SCRIPT
    # Not COMPLETING, in which a job can linger for as long as its node is down.
    state_running_re = "^(?:RUNNING|SUSPENDED)"
    # No other failure of squeue's shows that the job is gone, and one would end the whole class.
    state_unknown_re = "(?s)^(?!.*Invalid job id).*(?:error|fatal)"

    _tunnel: Tunnel | None = None

    async def start(self) -> str:
        self.user_options: dict[str, Any] = {}  # or a learner could choose what the job asks for
        tunnel = self._tunnel = Tunnel(self._bind(), digest_of(self.api_token))
        try:
            await self.submit_batch_script()
        except RuntimeError as error:
            raise JobFailed(f"Slurm refused the job: {error}") from error
        while not tunnel.was_dialled:
            if await self.poll() is not None:
                raise JobFailed(f"Your job ended before its server started. See ~/{LOG}.")
            await asyncio.sleep(2)
        return str(self.server.connect_url)

    def get_req_subvars(self) -> dict[str, Any]:
        account = pwd.getpwnam(self.user.name)
        ids = {"uid": account.pw_uid, "gid": account.pw_gid}
        return {**super().get_req_subvars(), **ids, "quoted_home": shlex.quote(account.pw_dir)}

    def cmd_formatted_for_batch(self) -> str:
        return shlex.join([*self.cmd, *self.get_args()])

    async def run_command(self, cmd: str, input: str = "", env: Any = None) -> Any:
        """The learner owns the process, so could read the hub's environment if it had that."""
        kept = {name: os.environ[name] for name in ["PATH", *self.env_keep] if name in os.environ}
        return await super().run_command(cmd, input, env or kept)

    def get_state(self) -> dict[str, Any]:
        tunnel = {"token_digest": self._tunnel.token_digest} if self._tunnel else {}
        return {**super().get_state(), **tunnel}

    def load_state(self, state: dict[str, Any]) -> None:
        """After the hub restarts, a job that is still running dials it again."""
        super().load_state(state)
        if self.server and "token_digest" in state:
            self._tunnel = Tunnel(self._bind(), state["token_digest"])

    def clear_state(self) -> None:
        super().clear_state()
        if self._tunnel:
            self._tunnel.close()
            self._tunnel = None
