"""compute-sanitizer's three checks, cut down to what each finds first."""

import re

from course_utils._build.builder import Build
from course_utils._measure.profiling.once import FINISHED, Unavailable, find_tool, run_under
from course_utils._problem.definition import Problem
from course_utils._run.gpu_lock import exclusively, tell_the_terminal
from course_utils._run.step import Step

CHECKS = {
    "memcheck": ["--padding=4096"],  # or an overrun lands in the next tensor
    "racecheck": [],
    "synccheck": [],
}
_PREFIX = "========="
_MOST_LINES = 5


def sanitize(problem: Problem, step: Step, case: int, builds: list[Build]) -> list[str]:
    command = [find_tool("compute-sanitizer"), "--print-limit=1", "--show-backtrace=device"]
    command.append("--report-api-errors=no")  # PyTorch probes the driver, and expects some
    tools = [[*command, f"--tool={check}", *options] for check, options in CHECKS.items()]
    with exclusively(tell_the_terminal):
        outputs = dict(zip(CHECKS, run_under(tools, problem, step, case), strict=True))
    return [line for check in CHECKS for line in summarise(check, outputs[check], builds)]


def summarise(check: str, output: str, builds: list[Build]) -> list[str]:
    said = [
        line[len(_PREFIX) :].strip() for line in output.splitlines() if line.startswith(_PREFIX)
    ]
    total = re.search(r"SUMMARY: (\d+)", output)
    refusal = next(
        (
            line
            for line in said
            if re.match("(Internal Sanitizer )?Error: (?!Benchmark|process)", line)
        ),
        None,
    )
    if refusal or total is None or (FINISHED not in output and total[1] == "0"):
        others = [line for line in output.splitlines() if not line.startswith(_PREFIX)]
        raise Unavailable(
            f"compute-sanitizer could not check it. {refusal or [*said, *others, ''][-2]}"
        )
    if total[1] == "0":
        return [f"{check}: nothing found"]

    finding = "\n".join(said[1:]).split("\n\n")[0]
    finding = re.sub(
        r" at \S.*?\+0x\w+ in (\S+:\d+)",
        lambda m: f" at {_place(m[1], builds)}",
        f" {finding}".replace("\n", "\n "),
    )
    lines = [line.strip() for line in finding.splitlines() if "Frame" not in line]
    return [f"{check} objects:", *(f"    {line}" for line in lines[:_MOST_LINES])]


def _place(file_and_line: str, builds: list[Build]) -> str:
    file, _, number = file_and_line.rpartition(":")
    sources = (source for built in builds for source in built.sources.values())
    source = next((s for s in sources if s.name.split("/")[-1] == file.split("/")[-1]), None)
    return source.quote(int(number)) if source else file_and_line
