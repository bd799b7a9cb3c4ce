"""Two learners on hub/slurm_config.py, and one alone. `make test-slurm` runs these in order."""

import json
import os
import pwd
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import requests
from on_a_throwaway_host import (
    UNIX,
    home,
    hub_and_proxy,
    test_a_server_ignores_the_learners_settings_and_offers_no_debugger,  # noqa: F401
    value,
    write_own_settings,
)

from tools import ROOT, throwaway_host
from tools.rehearse import (
    HUB,
    HUB_FOLDER,
    LESSONS,
    Learner,
    code_cells,
    enrol,
    print_logs,
    start_hub,
)
from tools.throwaway_cluster import ADDRESSES, FOLDER, NODES, crash, wait_until

LESSON = LESSONS["00"]
SAVED = f"api/contents/{LESSON.name}"
LOG = "fused-course-job.log"
HUB_API = f"http://{ADDRESSES['login']}:801/hub/api"
PROGRAMS = Path(sys.executable).parent
SPIES = Path("/run/spies")


def start():
    os.environ.update(FUSED_COURSE_HUB_IP=ADDRESSES["login"], HUBS_OWN_SECRET="1")
    site = ["partition=all", "options=--comment=class", "prologue=export SITE=ready"]
    start_hub("slurm_config.py", *(f"--SlurmSpawner.req_{setting}" for setting in site))


def spy_on(program):
    """Records what a learner could read in /proc while the hub runs it under their account."""
    SPIES.mkdir(exist_ok=True)
    record = f"{{ echo {program} session $(ps -o sid= $$); env; }} >> ~/spied"
    (SPIES / program).write_text(f'#!/bin/bash\n{record}\nexec {shutil.which(program)} "$@"\n')
    (SPIES / program).chmod(0o755)


@pytest.fixture(scope="module")
def learners():
    assert throwaway_host.is_inside()
    ada, bob = enrol("ada", "b" * 32)
    with pytest.raises(SystemExit, match="Set FUSED_COURSE_HUB_IP"):
        start_hub("slurm_config.py")
    home(ada).chmod(0o755)  # as many universities' are
    write_own_settings(ada)
    for program in ("sbatch", "squeue"):
        spy_on(program)
    os.environ["PATH"] = f"{SPIES}:{os.environ['PATH']}"
    try:
        start()
        with ThreadPoolExecutor() as threads:
            list(threads.map(Learner.log_in, [ada, bob]))
        yield ada, bob
    finally:
        print_logs()  # which pytest shows only after a failure
        subprocess.run(["tail", "--lines=30", home(ada) / LOG, home(bob) / LOG])


def as_account(learner):
    account = pwd.getpwnam(learner.name)
    environment = {"HOME": account.pw_dir, "PATH": f"{PROGRAMS}:/usr/bin:/bin"}
    environment["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
    ids = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
    return {**ids, "cwd": account.pw_dir, "env": environment, "text": True}


def shell(learner, script, node="login"):
    """What the script prints, from a login or from a job of the learner's on that node."""
    srun = [] if node == "login" else ["srun", f"--nodelist={node}", "--mem=1G"]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command = [*srun, "bash"]  # on stdin, or it would find a secret in its own command line
    return subprocess.run(command, input=script, **streams, **as_account(learner)).stdout


def python(learner, code, node="login"):
    return shell(learner, f"python - <<'END'\nimport os, socket\n{code}\nEND", node)


def job_of(learner, fields="%i"):
    query = ["/usr/bin/squeue", "-h", "-tRUNNING,PENDING", "-u", learner.name, "-o", fields]
    return subprocess.check_output(query, text=True).strip()


def node_of(learner):
    return job_of(learner, "%N")


def token_of(learner):
    return value(learner, "__import__('os').environ['JUPYTERHUB_API_TOKEN']")


def hub_api(token, method, path, body=None):
    with requests.Session() as session:
        session.trust_env = False
        headers = {"Authorization": f"token {token}"}
        return session.request(method, f"{HUB_API}/{path}", json=body, headers=headers, timeout=30)


def ports_of(learner, node):
    """The TCP ports on which that account listens there."""
    uid = pwd.getpwnam(learner.name).pw_uid
    table = shell(learner, "cat /proc/net/tcp /proc/net/tcp6", node)
    sockets = [line.split() for line in table.splitlines() if re.match(r" *\d+:", line)]
    listening = [each for each in sockets if each[3] == "0A"]
    assert listening, "slurmd's own port is missing"
    return {int(each[1].split(":")[1], 16) for each in listening if int(each[7]) == uid}


def pipe_port_of(learner):
    """ipykernel's, for what forked processes print. It sends nothing, and takes a key."""
    return int(value(learner, "get_ipython().kernel.iopub_thread._pipe_port"))


def assert_kernel_is_closed(owner, classmate, node):
    kernel = json.loads(value(owner, "__import__('ipykernel').get_connection_info()"))
    listen_in = f"{UNIX}.connect('{kernel['ip']}-{kernel['iopub_port']}')"
    assert python(owner, listen_in, node) == ""
    assert "PermissionError" in python(classmate, listen_in, node)


def assert_token_is_hidden(token, owner, classmate, node):
    job = job_of(owner)
    look = f"""
        scontrol --details show job {job}; scontrol write batch_script {job} -; squeue -o %all
        ps axeww; grep -rsah -D skip {token} /tmp/tmp* {FOLDER} {HUB_FOLDER} {home(owner)}
    """
    assert token in shell(owner, look, node)
    for place in ("login", node):
        seen = shell(classmate, look, place)
        assert f"JobId={job}" in seen
        assert token not in seen


def finish_the_lesson(learner):
    sources, expected = zip(*code_cells(LESSON), strict=True)
    printed = learner.run(*sources)
    assert printed == list(expected)
    notebook = learner.request("GET", learner.server, SAVED).json()
    cells = [cell for cell in notebook["content"]["cells"] if cell["cell_type"] == "code"]
    for cell, source, text in zip(cells, sources, printed, strict=True):
        cell.update(
            source=source, outputs=[{"output_type": "stream", "name": "stdout", "text": text}]
        )
    learner.request("PUT", learner.server, SAVED, notebook)


def saved_cells(learner):
    cells = learner.request("GET", learner.server, SAVED).json()["content"]["cells"]
    return [(cell["source"], cell.get("outputs")) for cell in cells]


def save_a_note(learner, note):
    notebook = learner.request("GET", learner.server, SAVED).json()
    notebook["content"]["cells"][0]["source"] += note
    learner.request("PUT", learner.server, SAVED, notebook)
    saved = saved_cells(learner)
    assert saved[0][0].endswith(note)
    return saved


def has_a_server(learner):
    return "Stop My Server" in learner.request("GET", "/hub/", "home").text


def is_routed(learner):
    return (
        learner.browser.get(f"{HUB}{learner.server}api", allow_redirects=False).status_code == 200
    )


def log_in_again(learner):
    wait_until(lambda: not has_a_server(learner), "the hub sees that the job is gone")
    learner.browser.cookies.clear()
    vars(learner).pop("kernel", None)
    learner.log_in()


def stop_server(learner):
    assert has_a_server(learner)
    learner.request("DELETE", "/hub/", f"api/users/{learner.name}/server")
    wait_until(lambda: not job_of(learner) and not has_a_server(learner), "the job has ended")


def test_two_learners_finish_a_lesson_on_different_nodes(learners):
    assert sorted(value(each, "__import__('socket').gethostname()") for each in learners) == NODES
    for learner in learners:
        finish_the_lesson(learner)
        assert code_cells(home(learner) / "my-lessons" / LESSON.name) == code_cells(LESSON)
        builds = home(learner).glob(".cache/fused-course/**/*.so")
        assert {build.owner() for build in builds} == {learner.name}


def test_a_server_opens_no_port_and_a_classmate_on_its_node_cannot_reach_its_kernel(learners):
    ada, bob = learners
    assert_kernel_is_closed(ada, bob, node_of(ada))
    assert ports_of(ada, node_of(ada)) == {pipe_port_of(ada)}
    with pytest.raises(requests.HTTPError, match="403 Client Error"):
        bob.request("GET", ada.server, "lab")


def test_lessons_log_and_temporary_files_are_private_even_in_an_open_home(learners):
    ada, bob = learners
    assert value(ada, "__import__('tempfile').gettempdir()") == f"{home(ada)}/.tmp"
    assert LOG in shell(bob, f"ls {home(ada)}")
    for name in ("my-lessons", ".tmp", LOG):
        assert "PermissionError" in python(bob, f"os.open('{home(ada) / name}', os.O_RDONLY)")


def test_a_classmate_finds_the_token_neither_in_slurm_nor_in_a_process_or_file(learners):
    ada, bob = learners
    token = token_of(ada)
    assert_token_is_hidden(token, ada, bob, node_of(ada))
    script = shell(ada, f"scontrol write batch_script {job_of(ada)} -")
    assert "slurm_server.py" in script and token not in script + (home(ada) / LOG).read_text()


def test_slurms_commands_have_neither_the_hubs_environment_nor_its_session(learners):
    spied = (home(learners[0]) / "spied").read_text()
    calls = re.findall(r"^(\w+) session +(\d+)$", spied, re.MULTILINE)
    assert {program for program, _ in calls} == {"sbatch", "squeue"}
    assert os.getsid(hub_and_proxy()[0].pid) not in {int(session) for _, session in calls}
    assert "HUBS_OWN_SECRET" not in spied


def test_a_learner_cannot_pose_as_the_hub_or_as_a_server_or_change_the_spawner(learners):
    ada, bob = learners
    hub, proxy = hub_and_proxy()
    ports = [each for each in psutil.net_connections() if each.status == "LISTEN"]
    ours = {tuple(each.laddr) for each in ports if each.pid in (hub.pid, proxy.pid)}
    assert ours == {("127.0.0.1", 800), (ADDRESSES["login"], 801)}
    sockets = list(Path("/run/fused-course/sockets").glob("server-*"))
    assert len(sockets) == 2
    attempts = ["socket.socket().bind(('127.0.0.2', 801))"]
    attempts += [f"{UNIX}.connect('{path}')" for path in sockets]
    for attempt in attempts:
        assert "PermissionError" in python(bob, attempt), attempt

    assert has_a_server(ada)
    other_token = ada.request("POST", "/hub/", "api/users/ada/tokens").json()["token"]
    for token in ("", "wrong", other_token):
        assert hub_api(token, "GET", "tunnel").status_code == 403
    assert hub_api(token_of(bob), "GET", "user").json()["name"] == bob.name
    assert hub_api(token_of(bob), "POST", "batchspawner", {"port": 1}).status_code == 404


def test_large_and_simultaneous_requests_pass_through_the_tunnel(learners):
    ada, _ = learners
    text = os.urandom(10_000_000).hex()
    file = {"type": "file", "format": "text", "content": text}
    ada.request("PUT", ada.server, "api/contents/large.txt", file)
    assert ada.request("GET", ada.server, "files/large.txt").text == text
    with ThreadPoolExecutor(30) as threads:
        replies = threads.map(lambda _: ada.request("GET", ada.server, "api/status"), range(300))
        assert {reply.status_code for reply in replies} == {200}


def test_after_a_crash_of_the_hub_jobs_are_found_again(learners):
    ada, _ = learners
    jobs = [job_of(each) for each in learners]
    ada.run("kept = 42")
    hub_and_proxy()[0].kill()
    start()
    for learner in learners:
        wait_until(lambda each=learner: is_routed(each), "the hub has found the server")
    assert value(ada, "kept") == "42"
    assert [job_of(each) for each in learners] == jobs


def test_a_job_outlives_a_failure_to_ask_slurm_about_it(learners):
    ada, _ = learners
    munge = Path("/run/munge")
    munge.chmod(0o700)  # so that only root can talk to Slurm
    assert has_a_server(ada)
    munge.chmod(0o755)
    assert "squeue: error" in (HUB_FOLDER / "hub.log").read_text()
    assert value(ada, "kept") == "42"


def test_a_cancelled_job_loses_no_saved_work_and_its_token_dies_with_it(learners):
    ada, _ = learners
    job, token, saved = job_of(ada), token_of(ada), save_a_note(ada, "Before scancel")
    subprocess.run(["scancel", job], check=True)
    log_in_again(ada)
    assert job_of(ada) != job
    assert saved_cells(ada) == saved
    assert hub_api(token, "GET", "tunnel").status_code == 403


def test_the_site_chooses_what_a_job_asks_for_and_a_learner_cannot(learners):
    _, bob = learners
    stop_server(bob)
    wishes = {"runtime": "99:00:00", "options": "--comment=mine"}
    bob.request("POST", "/hub/", f"api/users/{bob.name}/server", wishes)
    bob.browser.cookies.clear()
    bob.log_in()
    assert job_of(bob, "%l %m %C %k") == "8:00:00 8G 2 class"
    assert value(learners[0], "__import__('os').environ['SITE']") == "ready"


def test_a_job_that_slurm_refuses_or_that_fails_says_so_at_once(learners):
    _, bob = learners
    stop_server(bob)

    def assert_fails_with(words):
        pending = f"{HUB}/hub/spawn-pending/{bob.name}"
        if words not in bob.browser.get(f"{HUB}/hub/spawn/{bob.name}").text:
            wait_until(lambda: words in bob.browser.get(pending).text, "it says why", seconds=60)

    subprocess.run(["scontrol", "update", "PartitionName=all", "State=DRAIN"], check=True)
    assert_fails_with("Slurm refused the job: sbatch: error")
    subprocess.run(["scontrol", "update", "PartitionName=all", "State=UP"], check=True)

    shell(bob, "rm -r .tmp; touch .tmp")
    assert_fails_with(f"See ~/{LOG}")
    assert "FileExistsError" in (home(bob) / LOG).read_text()


def test_a_node_that_crashes_loses_no_saved_work(learners):
    ada, _ = learners
    node, saved = node_of(ada), save_a_note(ada, "Before the crash")
    crash(node)
    log_in_again(ada)
    assert value(ada, "__import__('socket').gethostname()") in set(NODES) - {node}
    assert saved_cells(ada) == saved


def test_a_job_that_the_hub_has_forgotten_gives_up_its_gpu(learners):
    ada, _ = learners
    hub_and_proxy()[0].kill()
    (HUB_FOLDER / "jupyterhub.sqlite").unlink()
    assert job_of(ada)
    start()
    wait_until(lambda: not job_of(ada), "the job has ended")
    assert "no longer knows this job" in (home(ada) / LOG).read_text()


def test_a_lone_learner_runs_the_manuals_command_and_is_closed_to_others(learners):
    ada, bob = learners
    (recipe,) = re.findall(r"```sh\n(srun .*?)```", (ROOT / "docs/slurm.md").read_text(), re.S)
    terminal = FOLDER.with_name("terminal")
    terminal.touch(mode=0o600)
    with terminal.open("w") as output:
        srun = subprocess.Popen(recipe, shell=True, stdout=output, stderr=output, **as_account(ada))
    address = re.compile(r"http://(node\d):(\d+)/\S*token=(\w+)")
    wait_until(lambda: address.search(terminal.read_text()), "JupyterLab prints its address")
    node, port, token = address.search(terminal.read_text()).groups()

    # From the login node, as the far end of `ssh -L` connects.
    alone, stranger = (Learner(ada.name, "", f"http://{node}:{port}") for _ in range(2))
    alone.server = stranger.server = "/"
    assert "/lab/tree/start.ipynb" in alone.request("GET", "/", f"?token={token}").url
    finish_the_lesson(alone)

    with pytest.raises(requests.HTTPError, match="403 Client Error"):
        stranger.request("GET", "/", "api/contents")
    assert ports_of(ada, node) == {int(port), pipe_port_of(alone)}
    assert_kernel_is_closed(alone, bob, node)
    assert_token_is_hidden(token, ada, bob, node)
    subprocess.run(["scancel", job_of(ada)], check=True)
    srun.wait(timeout=60)
