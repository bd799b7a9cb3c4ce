"""A few of Nsight Compute's counters, for each kernel that a step launches."""

import csv
import io
import math
import re

from course_utils._measure.profiling.once import Unavailable, find_tool, run_under
from course_utils._problem.definition import Problem
from course_utils._run.gpu_lock import exclusively, tell_the_terminal
from course_utils._run.step import Step

_COUNTERS = {
    "gpu__time_duration.sum": "nanoseconds",
    "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum": "load_requests",
    "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum": "load_sectors",
    "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum": "store_requests",
    "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum": "store_sectors",
    "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum": "bank_conflicts",
    # RTX 50 cards have the second pair. GPUs that share the CPU's memory have neither.
    "dram__bytes_read.sum": "dram_bytes",
    "dram__bytes_write.sum": "dram_bytes_written",
    "dram__bytes_op_read.sum": "dram_bytes",
    "dram__bytes_op_write.sum": "dram_bytes_written",
    "l1tex__m_xbar2l1tex_read_bytes.sum": "l2_bytes",
    "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed": "tensor_cores",
    "smsp__issue_active.avg.pct_of_peak_sustained_elapsed": "issue_slots",
    "sm__warps_active.avg.pct_of_peak_sustained_active": "occupancy",
}
_MOST_KERNELS = 4
# The clocks are left alone: fixing them takes privileges, and would disturb the card's other users.
OPTIONS = ["--clock-control=none", "--csv", "--print-units=base", f"--launch-count={_MOST_KERNELS}"]
# A pattern selects only those that the card has. A name that it lacks gives n/a or an error.
OPTIONS.append(f"--metrics=regex:^({'|'.join(map(re.escape, _COUNTERS))})$")

_REFUSED = (
    "Nsight Compute was refused (ERR_NVGPUCTRPERM): the driver lets only administrators read the "
    "GPU's counters. In a container, the host's administrator decides. `count` needs no permission."
)


def profile(problem: Problem, step: Step, case: int) -> list[tuple[str, dict[str, float]]]:
    command = [find_tool("ncu"), *OPTIONS]
    with exclusively(tell_the_terminal):
        return read_counters(run_under([command], problem, step, case)[0])


def read_counters(output: str) -> list[tuple[str, dict[str, float]]]:
    if "ERR_NVGPUCTRPERM" in output:
        raise Unavailable(_REFUSED)
    error = re.search(r"^==ERROR== (.*)", output, re.MULTILINE)
    if error or '"ID"' not in output:
        said = [line for line in output.splitlines() if not line.startswith("==PROF")] or [""]
        raise Unavailable(f"Nsight Compute measured nothing. {error[1] if error else said[-1]}")
    kernels: dict[str, tuple[str, dict[str, float]]] = {}
    for row in csv.DictReader(io.StringIO(output[output.index('"ID"') :])):
        if row["Metric Name"] in _COUNTERS:
            counters = kernels.setdefault(row["ID"], (row["Kernel Name"], {}))[1]
            value = float(row["Metric Value"].replace(",", "").replace("n/a", "nan"))
            if math.isfinite(value):
                counters[_COUNTERS[row["Metric Name"]]] = value
    return list(kernels.values())


def describe(name: str, counters: dict[str, float]) -> list[str]:
    """Says nothing of the counters that the card lacks."""

    def figure(counter: str, words: str, unit: float = 1) -> str:
        return words.format(counters[counter] / unit) if counter in counters else ""

    def traffic(kind: str) -> str:
        requests, sectors = counters.get(f"{kind}_requests"), counters.get(f"{kind}_sectors")
        if requests is None or sectors is None:
            return ""
        each = f", {sectors / requests:.1f} sectors per request" if requests else ""
        return f"global {kind}s: {sectors:,.0f} sectors in {requests:,.0f} requests{each}"

    main_memory = [
        figure("dram_bytes", "{:,.1f} MB read from main memory", 1e6),
        figure("dram_bytes_written", "{:,.1f} MB written", 1e6),
    ]
    lines = [
        [traffic("load")],
        [traffic("store")],
        [
            ", and ".join(filter(None, main_memory)),
            figure("l2_bytes", "{:,.1f} MB read through L2", 1e6),
        ],
        [
            figure("bank_conflicts", "{:,.0f} bank conflicts"),
            figure("occupancy", "{:.0f}% occupancy"),
        ],
        [
            figure("tensor_cores", "tensor cores busy in {:.0f}% of cycles"),
            figure("issue_slots", "an instruction issued in {:.0f}%"),
        ],
        [figure("nanoseconds", "{:,.1f} µs, alone and with cold caches", 1e3)],
    ]
    said = [f"    {'; '.join(filter(None, line))}" for line in lines if any(line)]
    return [f"Nsight Compute, {short_name(name)}:", *said]


def short_name(demangled: str) -> str:
    """Without namespaces or parameters, even those of a function among the template's arguments."""
    name = re.sub(r"&\((.*?)\(.*?\)\)", r"&\1", demangled)
    return re.sub(r"^void |\w+::|\(.*", "", name)
