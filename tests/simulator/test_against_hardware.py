"""The simulator, held to what a GPU and NVIDIA's tools made of the kernels in hardware/."""

import functools
import json

import pytest
import torch

from course_utils import KernelError, load_inline
from course_utils._measure.counting.counter import summarise
from course_utils._run import worker
from course_utils._simulator.observation import counting, observing
from tools import hardware

pytestmark = pytest.mark.simulator

RECORD = json.loads(hardware.RECORD.read_text())
FILES = {name: p for p in sorted(hardware.KERNELS.glob("*.cu")) for name in hardware.launchers(p)}
# What each of compute-sanitizer's checks looks for, in the simulator's words.
REASONS = {
    "memcheck": {"out of bounds", "misaligned", "launch"},
    "racecheck": {"race", "missing wait"},
    "synccheck": {"divergence"},
}
SKIPPERS_ONLY_EXIT = "skipped_barrier"
BEYOND_THE_SANITIZER = {
    "past_local": "out of bounds",
    "late_zero": "race",
    "one_address": "race",
    "barrier_across_blocks": "race",
    "unwritten": "unwritten read",
    "skipped_shuffle": "divergence",
}


def kernels_in(*stems):
    return pytest.mark.parametrize(
        "name", [n for n, p in FILES.items() if p.stem.endswith(stems) and n != SKIPPERS_ONLY_EXIT]
    )


@functools.cache
def library(path):
    return load_inline(
        path.stem, cuda_sources=path.read_text(), extra_include_paths=[str(path.parent)]
    )


def run(name):
    def in_worker(launcher, x):
        out = torch.zeros_like(x)
        with observing() as observed, counting():
            launcher(x, out)
        observed.raise_if_undefined(out)
        return out, summarise("", "", observed.launches, {})

    return worker.call(in_worker, getattr(library(FILES[name]), name), hardware.common_input())


def test_the_record_is_of_these_sources():
    """If not, run on a GPU: python -m tools.hardware"""
    assert RECORD["sources"] == hardware.source_fingerprints()
    assert set(RECORD["kernels"]) == set(FILES)


def test_the_record_is_reused_only_on_its_own_card_and_nvcc():
    host = {"card": RECORD["card"], "nvcc": RECORD["nvcc"]}
    assert hardware.reusable_record(host) == RECORD
    for change in ({"card": "another"}, {"nvcc": "99.0"}):
        assert hardware.reusable_record(host | change) == {"sources": {}, "kernels": {}}


@kernels_in("traffic", "idioms", "wrappers", *hardware.FOR_HOPPER)
def test_a_right_kernel_raises_no_alarm_and_gives_the_gpus_bits(name):
    out, _ = run(name)
    assert out.any()
    assert RECORD["kernels"][name]["sanitizer"] == []
    assert RECORD["kernels"][name]["output"] == hardware.fingerprint(out.numpy().tobytes())


@pytest.mark.parametrize("name", hardware.launchers(hardware.KERNELS / "wrappers.cu"))
def test_each_fallback_gave_the_bits_of_the_real_instruction(name):
    assert RECORD["kernels"][f"t4_{name}"]["output"] == RECORD["kernels"][name]["output"]


def test_threads_that_skip_a_barrier_and_only_exit_do_no_harm_as_on_a_gpu():
    out, _ = run(SKIPPERS_ONLY_EXIT)
    assert RECORD["kernels"][SKIPPERS_ONLY_EXIT]["sanitizer"] == []
    assert out[:48].equal(hardware.common_input()[:48].flip(0))


@kernels_in("faults")
def test_a_wrong_kernel_is_stopped_for_the_sanitizers_reason(name):
    with pytest.raises(KernelError) as raised:
        run(name)
    if checks := RECORD["kernels"][name]["sanitizer"]:
        assert raised.value.reason in REASONS[checks[0]] and name not in BEYOND_THE_SANITIZER
    else:
        assert raised.value.reason == BEYOND_THE_SANITIZER[name]


@kernels_in("traffic")
def test_the_counts_are_the_profilers(name):
    (_, counts), measured = run(name), RECORD["kernels"][name]
    ours = {
        "load_requests": counts.loads.requests,
        "load_sectors": counts.loads.sectors,
        "store_requests": counts.stores.requests,
        "store_sectors": counts.stores.sectors,
        "bank_conflicts": counts.bank_conflicts,
    }
    assert ours == {counter: measured[counter] for counter in ours}
