"""A check says in one sentence why the simulator stopped a step."""

import pytest
from judging import judge

from course_utils import KernelError, problem
from course_utils._check.examiner import stopped_by
from course_utils._simulator.faults import ADVICE

SILU = """#include <course/counters.cuh>
#include <course/mbarrier.cuh>
#include <course/wgmma.cuh>
using namespace course;
__global__ void kernel(const float* x, float* out, int n, unsigned* counter) {{
  __shared__ Barrier barrier;
  __shared__ Packet tile[128];
  const int t = threadIdx.x;
  float sums[4];
  tile[t] = {{}};
  publish_stores();
  if (t == 0) set_up(barrier, 1);
  __syncthreads();
  {fault}
  for (int i = t; i < n; i += 128) out[i] = x[i] / (1 + expf(-x[i]));
}}
void step(const float* x, float* out, int n) {{
  unsigned* counter;
  cudaMalloc(&counter, 4);
  cudaMemset(counter, 0, 4);
  kernel<<<1, 128>>>(x, out, n, counter);
}}"""
PRODUCT = "wgmma(sums, {tile, 64}, {tile, 8}, false);"


def test_each_of_the_simulators_reasons_has_a_sentence_of_its_own():
    reasons = {reason for reason, _ in ADVICE.values()} | {"one that it lacks"}
    sentences = {stopped_by(KernelError("", reason)).explanation for reason in reasons}
    assert len(sentences) == len(reasons)


@pytest.mark.parametrize(
    ("fault", "reason", "words"),
    [
        ("wait(barrier, 0);", "deadlock", "wait for ever"),
        ("wait(barrier, 1); if (t == 127) arrive(barrier);", "wrong phase", "one phase"),
        ("arrive(barrier);", "barrier", "a barrier wrongly"),
        (PRODUCT, "missing fence", "lacks a fence"),
        (
            f"begin_products(); {PRODUCT} out[0] = sums[0];",
            "unfinished product",
            "still be running",
        ),
        ("count_up(counter); await_count(counter, 5);", "wrong count", "does not prove"),
    ],
)
def test_a_verdict_explains_a_fault_with_hoppers_instructions(cuda, fault, reason, words):
    failure = judge(problem("silu"), cuda(SILU.format(fault=fault)).step).failure
    assert failure.reason == reason and words in failure.explanation
    assert fault in failure.evidence
