"""Two learners on the hub as it is shipped. test_hub.py runs these, where accounts do not last."""

import json
import pwd
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from tools import ROOT, rehearse, throwaway_host
from tools.lessons import NOTEBOOKS, SOLUTIONS
from tools.rehearse import HUB, Failed, Learner

LESSON = "01_naive_groupnorm.ipynb"
LOG = Path("/run/hub.log")


@pytest.fixture(scope="module")
def learners():
    enrolled = rehearse.enrol(2)
    with rehearse.running_hub(LOG):
        if not rehearse.rehearse(enrolled, SOLUTIONS / LESSON):
            pytest.exit(rehearse.end_of(LOG), returncode=1)  # once, and not for every case
        yield enrolled


def home(learner):
    return Path(pwd.getpwnam(learner.name).pw_dir)


def enrol(*names):
    command = [sys.executable, ROOT / "hub/enrol.py", *names]
    return subprocess.run(command, capture_output=True, text=True)


def test_before_anyone_is_enrolled_the_hub_says_so():
    assert throwaway_host.is_inside()
    with pytest.raises(Failed, match="Run enrol.py first"), rehearse.running_hub(LOG):
        pass


def test_each_has_their_own_lessons_and_builds(learners):
    for learner in learners:
        assert "BEGIN SOLUTION" in (home(learner) / "my-lessons" / LESSON).read_text()
        builds = (home(learner) / ".cache/fused-course").rglob("*.so")
        assert {build.owner() for build in builds} == {learner.name}


def test_neither_can_see_the_others_work(learners):
    first, second = learners
    with pytest.raises(Failed, match="PermissionError"):
        first.run(f"open('{home(second)}/my-lessons/{LESSON}')")
    for learner, is_allowed in ((first, False), (second, True)):
        assert learner.browser.get(f"{HUB}/user/{second.name}/lab").ok == is_allowed


def test_it_takes_the_right_password_and_the_group(learners):
    with pytest.raises(Failed, match="status 403"):
        Learner(learners[0].name, learners[1].password).log_in()
    leaver = Learner(*enrol("learner3").stdout.strip().split(","))
    leaver.log_in()
    subprocess.run(["gpasswd", "--delete", leaver.name, "fused-course"], check=True)
    with pytest.raises(Failed, match="status 403"):
        Learner(leaver.name, leaver.password).log_in()


def test_it_listens_on_loopback_only(learners):
    listening = [each for each in psutil.net_connections() if each.status == "LISTEN"]
    assert {each.laddr.ip for each in listening} == {"127.0.0.1"}


def test_no_server_has_a_port_that_the_system_could_give_to_a_classmate(learners):
    lowest_given, _ = Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()
    for learner in learners:
        server = psutil.Process(int(learner.run("import os; print(os.getppid())")))
        (port,) = [each.laddr.port for each in server.net_connections() if each.status == "LISTEN"]
        assert port < int(lowest_given)


def test_a_kernel_is_reached_through_files_that_a_classmate_cannot_open(learners):
    for learner, classmate in (learners, learners[::-1]):
        asked = "import ipykernel; print(ipykernel.get_connection_info())"
        connection = json.loads(learner.run(asked))
        assert connection["transport"] == "ipc"
        outputs = f"{connection['ip']}-{connection['iopub_port']}"
        connect = f"import socket; socket.socket(socket.AF_UNIX).connect({outputs!r})"
        learner.run(connect)
        with pytest.raises(Failed, match="PermissionError"):
            classmate.run(connect)


def test_a_cell_runs_straight_after_one_that_failed(learners):
    learner = learners[0]
    # The kernel lingers after it has shown the error, so the next cell is sure to be queued.
    learner.run("import time; events = get_ipython().events; linger = lambda: time.sleep(1)")
    with pytest.raises(Failed, match="ZeroDivisionError"):
        learner.run("events.register('post_execute', linger); 1 / 0")
    assert learner.run("events.unregister('post_execute', linger); print(6 * 7)") == "42\n"


def test_the_longest_name_has_a_kernel_too(learners):
    learner = Learner(*enrol("x" * 32).stdout.strip().split(","))
    learner.log_in()
    learner.open(LESSON)
    assert learner.run("print(6 * 7)") == "42\n"


def test_two_accounts_take_turns(learners):
    for learner in learners:
        learner.run("from course_utils._time.processes import in_turn, turn")
    for holder, waiter in (learners, learners[::-1]):
        sign = home(waiter) / "waiting"
        holder.run("turn().acquire()")
        with ThreadPoolExecutor() as threads:
            wait = f"with in_turn(lambda _: open('{sign}', 'w').close()): print('my turn')"
            printed = threads.submit(waiter.run, wait)
            while not (sign.exists() or printed.done()):
                time.sleep(0.05)
            time.sleep(0.3)
            has_waited = not printed.done()
            holder.run("turn().release()")
        assert has_waited and printed.result() == "my turn\n"


@pytest.mark.parametrize(
    ("name", "words"),
    [("Learner 9", "must be a-z"), ("root", "already has an account"), ("fused-course", "a group")],
)
def test_a_bad_name_enrols_nobody(learners, name, words):
    result = enrol("learner4", name)
    assert result.returncode == 1 and words in result.stderr
    assert "learner4" not in [account.pw_name for account in pwd.getpwall()]


def test_coming_back_keeps_the_password_and_the_work_and_adds_what_is_missing(learners):
    learner = learners[0]
    again = enrol(learner.name)
    assert (again.returncode, again.stdout) == (0, "")
    lessons, missing = home(learner) / "my-lessons", "03_welford.ipynb"
    work = (lessons / LESSON).read_bytes()
    (lessons / missing).unlink()

    learner.browser.get(f"{HUB}/hub/home")
    xsrf = {"X-XSRFToken": learner.browser.cookies.get("_xsrf", path="/hub/")}
    stop = f"{HUB}/hub/api/users/{learner.name}/server"
    while (status := learner.browser.delete(stop, headers=xsrf).status_code) == 202:
        time.sleep(0.5)
    assert status == 204
    Learner(learner.name, learner.password).log_in()
    assert (lessons / LESSON).read_bytes() == work
    assert (lessons / missing).read_bytes() == (NOTEBOOKS / missing).read_bytes()
