"""Two learners on the hub as it is shipped. test_hub.py runs these in order, on one hub."""

import contextlib
import json
import pwd
import re
import runpy
import select
import shutil
import signal
import socket
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from requests import HTTPError

from tools import ROOT, throwaway_host
from tools.rehearse import HUB_FOLDER, LESSONS, Learner, code_cells, enrol, print_logs, start_hub

SOCKETS = Path("/run/fused-course/sockets")
UNIX = "socket.socket(socket.AF_UNIX)"


@pytest.fixture(scope="module")
def learners():
    assert throwaway_host.is_inside()
    with pytest.raises(SystemExit, match="Run enrol.py first"):
        runpy.run_path(ROOT / "hub/jupyterhub_config.py", {"get_config": dict})
    (ada,) = enrol("ada")
    write_own_settings(ada)
    start_hub()
    (bob,) = enrol("b" * 32)  # a latecomer, with the longest name
    try:
        with ThreadPoolExecutor() as threads:
            list(threads.map(Learner.log_in, [ada, bob]))
        for learner in (ada, bob):
            assert learner.run("import filelock, ipykernel, os, socket, tempfile") == [""]
        yield ada, bob
    finally:
        print_logs()  # which pytest shows only after a failure


def home(learner):
    return Path(pwd.getpwnam(learner.name).pw_dir)


def write_own_settings(learner):
    settings = home(learner) / ".jupyter"
    settings.mkdir()
    shutil.chown(settings, learner.name)
    (settings / "jupyter_server_config.py").write_text(
        "c.ServerApp.tornado_settings = {'headers': {'X-Own-Settings': 'read'}}"
    )


def value(learner, expression):
    return learner.run(f"print({expression}, end='')")[0]


def assert_denied(learner, *attempts):
    for attempt, output in zip(attempts, learner.run(*attempts), strict=True):
        assert output.startswith("PermissionError"), attempt


def server_of(learner):
    return psutil.Process(int(value(learner, "os.getppid()")))


def socket_of(process):
    (path,) = {each.laddr for each in process.net_connections("unix") if str(SOCKETS) in each.laddr}
    return path


def hub_and_proxy():
    proxy = psutil.Process(int((HUB_FOLDER / "jupyterhub-proxy.pid").read_text()))
    return proxy.parent(), proxy


def test_a_cell_builds_in_the_learners_own_cache_and_is_checked(learners):
    ada, _ = learners
    cells = code_cells(LESSONS["00"])
    check = next(number for number, (source, _) in enumerate(cells) if source.startswith("check("))
    sources, expected = zip(cells[0], cells[check - 1], cells[check], strict=True)
    assert ada.run(*sources) == list(expected)
    assert {build.owner() for build in home(ada).glob(".cache/fused-course/**/*.so")} == {ada.name}


def test_a_learner_cannot_reach_a_classmates_home_server_or_kernel(learners):
    ada, bob = learners
    kernel = json.loads(value(bob, "ipykernel.get_connection_info()"))
    listen_in = f"{UNIX}.connect('{kernel['ip']}-{kernel['iopub_port']}')"
    assert bob.run(listen_in) == [""]
    assert_denied(ada, listen_in, f"os.listdir('{home(bob)}')")
    with pytest.raises(HTTPError, match="403 Client Error"):
        ada.request("GET", bob.server, "lab")
    assert value(bob, "tempfile.gettempdir()") == f"{home(bob)}/.tmp"  # torch.compile's code


def test_a_learner_cannot_pose_as_the_hub_or_reach_or_replace_a_socket(learners):
    (hub, proxy), servers = hub_and_proxy(), [server_of(each) for each in learners]
    ports = [each for each in psutil.net_connections() if each.status == "LISTEN"]
    assert {each.laddr.ip for each in ports} == {"127.0.0.1"}
    assert not {each.pid for each in ports} & {server.pid for server in servers}
    public = [each.laddr.port for each in ports if each.pid in (hub.pid, proxy.pid)]
    assert public
    # On an address that is free, as the hub's own is during a restart.
    attempts = [f"socket.socket().bind(('127.0.0.2', {port}))" for port in public]
    for path in map(socket_of, [proxy, *servers]):
        attempts += [f"{UNIX}.connect('{path}')", f"os.unlink('{path}')"]
    assert_denied(learners[0], *attempts, f"os.rename('{SOCKETS}', '{SOCKETS}-old')")


def test_a_server_has_none_of_the_hubs_streams_and_a_kernel_has_not_its_socket(learners):
    server, log = server_of(learners[0]), HUB_FOLDER / "server-logs/ada.log"
    streams = [Path(f"/proc/{server.pid}/fd/{number}").readlink() for number in range(3)]
    assert streams == [Path("/dev/null"), log, log]
    held = [each.laddr for child in server.children() for each in child.net_connections("unix")]
    assert held and socket_of(server) not in held


def test_a_server_ignores_the_learners_settings_and_offers_no_debugger(learners):
    ada, _ = learners
    page = ada.request("GET", ada.server, "lab")
    assert "X-Own-Settings" not in page.headers
    settings = json.loads(re.search('id="jupyter-config-data".*?>(.*?)</', page.text, re.S)[1])
    assert "@jupyterlab/debugger-extension" in settings["disabledExtensions"]


def test_a_server_lets_the_proxy_finish_a_request_that_it_has_already_answered(learners):
    server = server_of(learners[0])
    with socket.socket(socket.AF_UNIX) as proxy, proxy.makefile("rb") as reply:
        proxy.connect(socket_of(server))
        proxy.sendall(b"GET /user/ada/api HTTP/1.1\r\nHost: hub\r\nConnection: close\r\n\r\n")
        assert reply.read().startswith(b"HTTP/1.1 200")
        proxy.send(b"")
        held = server.num_fds()
    deadline = time.monotonic() + 60
    while server.num_fds() >= held:
        assert time.monotonic() < deadline, "the server never closed its end"
        time.sleep(0.05)


def test_both_accounts_share_one_gpu_lock(learners):
    take = "lock = filelock.FileLock(os.environ['FUSED_COURSE_GPU_LOCK']); held = lock.acquire(0)"
    for holder, waiter in (learners, learners[::-1]):
        assert holder.run(take) == [""]
        assert waiter.run(take)[0].startswith("Timeout")
        holder.run("lock.release()")


def test_enrolling_refuses_bad_names_and_leaves_a_learner_alone(learners, capfd):
    assert enrol("ada") == []
    for name, words in [("A b", "be a-z"), ("root", "an account"), ("fused-course", "a group")]:
        with pytest.raises(subprocess.CalledProcessError):
            enrol("cyd", name)
        assert words in capfd.readouterr().err
    assert "cyd" not in [account.pw_name for account in pwd.getpwall()]


def test_after_a_crash_servers_are_found_again_and_work_is_kept(learners):
    ada, bob = learners
    work, missing = (home(ada) / "my-lessons" / LESSONS[number].name for number in ("00", "01"))
    notebook = ada.request("GET", ada.server, f"api/contents/{work.name}").json()
    notebook["content"]["cells"][0]["source"] = "My own notes"
    ada.request("PUT", ada.server, f"api/contents/{work.name}", notebook)
    missing.unlink()
    bob.run("kept = 42")
    dead = server_of(ada)
    hub_and_proxy()[0].kill()

    # Ada's server dies, leaving its socket, and its pid passes to a process of Bob's.
    dead.kill()
    bystander, stray = (subprocess.Popen(["sleep", "600"], user=each.name) for each in (bob, ada))
    states = [json.dumps({"pid": each.pid}) for each in (bystander, dead, stray)]
    with socket.create_server(("127.0.0.1", 0)) as taken:
        with contextlib.closing(sqlite3.connect(HUB_FOLDER / "jupyterhub.sqlite")) as db, db:
            assert db.execute("UPDATE spawners SET state=? WHERE state=?", states[:2]).rowcount == 1
            # The database also has a live server with no socket, and all three on a taken port.
            db.execute("INSERT INTO servers (id, base_url, cookie_name) VALUES (9, '/stray/', '')")
            row = "SELECT id, 9, 'stray', ? FROM users WHERE name='ada'"
            db.execute(f"INSERT INTO spawners (user_id, server_id, name, state) {row}", states[2:])
            db.execute("UPDATE servers SET proto='http', ip=?, port=?", taken.getsockname())
        start_hub()
        returning = Learner(ada.name, ada.password)
        returning.log_in()
        assert value(bob, "kept") == "42"
        assert not select.select([taken], [], [], 0)[0], "something connected to the taken port"

    assert (bystander.poll(), stray.poll()) == (None, -signal.SIGTERM)
    assert returning.request("GET", ada.server, "api/kernels").json() == []
    assert "My own notes" in work.read_text()
    assert missing.read_bytes() == (ROOT / "notebooks" / missing.name).read_bytes()


def test_a_learner_cannot_take_a_stopped_classmates_place(learners):
    ada, bob = learners
    (server,) = [each for each in hub_and_proxy()[0].children() if each.username() == ada.name]
    path = socket_of(server)
    ada.request("GET", "/hub/", "home")  # for the XSRF cookie
    ada.request("DELETE", "/hub/", "api/users/ada/server")
    server.wait(timeout=60)
    assert_denied(bob, f"{UNIX}.bind('{path}')", f"os.symlink('elsewhere', '{path}')")


def test_it_takes_the_right_password_and_the_group(learners):
    ada, bob = learners
    subprocess.run(["gpasswd", "--delete", ada.name, "fused-course"], check=True)
    for name in (ada.name, bob.name):  # with her own password, and with somebody else's
        with pytest.raises(HTTPError, match="403 Client Error"):
            Learner(name, ada.password).log_in()
