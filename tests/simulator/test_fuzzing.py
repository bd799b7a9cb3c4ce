"""Whatever is done to PTX, the simulator runs it or says what is wrong. It never crashes."""

import ctypes
import json
import random
import re

import pytest
import torch

from course_utils._run import worker
from course_utils._simulator.advice import ADVICE
from course_utils._simulator.runtime import allocate, runtime

pytestmark = pytest.mark.simulator

# It has no loop, but a mutation may make one.
SOURCE = r"""#include <course/counters.cuh>
#include <course/mbarrier.cuh>
#include <course/wgmma.cuh>
#include <mma.h>
#include <stdio.h>
using namespace course;
using namespace nvcuda;
__constant__ short table[3] = {1, -2, 3};
__device__ __noinline__ float halved(const float* from) { return *from / 2; }
__device__ float (*pointer)(const float*) = halved;
extern "C" __global__ void __launch_bounds__(128) kernel(float* x) {
  __shared__ Packet tile[144];
  __shared__ Barrier full;
  const int t = threadIdx.x;
  float mine[3] = {x[0], x[1], x[2]}, sums[4] = {};
  if (t == 0) {
    set_up(full, 1);
    arrive_expecting(full, sizeof tile - 16);
    copy_bulk(tile, x, sizeof tile - 16, full);
    copy_async(tile + 143, (Packet*)x);
    commit_copies();
    wait_for_copies<0>();
    publish_stores();
  }
  const int votes = __syncthreads_count(t % 3);
  wait(full, 0);
  begin_products(sums);
  wgmma(sums, {tile, 64}, {tile + 128, 8});
  commit_products();
  wait_for_products<0>(sums);
  unsigned a[4];
  load_matrices(a, tile + t);
  mma_f16(sums, a, a[0], a[1]);
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> c;
  wmma::load_matrix_sync(c, x, 16, wmma::mem_row_major);
  if (mine[0] > 0) printf("%d\n", t);
  sync_team(1, 128);
  count_up((unsigned*)x + 999);
  atomicAdd(x + 998, __shfl_xor_sync(~0u, pointer(mine + t % 3), 1) + c.x[1]);
  x[1024 + t] = sums[0] + sqrt(double(votes)) + table[t % 3] + __ballot_sync(~0u, t & 1);
}
void launch(float* x) { kernel<<<1, 128>>>(x); }"""
TOKEN = re.compile(r"[%$]?\w+|\S")
ODD_TOKENS = [
    "",
    "-1",
    "0",
    "4294967296",
    "99999999999999999999",
    "{",
    "}",
    "[",
    "(",
    ";",
    '"',
    "_",
]


def mutated(ptx, seed):
    draw = random.Random(seed)
    tokens, lines = list(TOKEN.finditer(ptx)), ptx.splitlines(keepends=True)
    token, first, second = draw.choice(tokens), *draw.choices(range(len(lines)), k=2)
    match draw.randrange(8):
        case 0:
            return ptx[: token.start()]
        case 1:
            lines[first] = lines[second]
        case 2:
            lines[first], lines[second] = lines[second], lines[first]
        case 3:
            return ptx[: token.start()] + chr(draw.randrange(256)) + ptx[token.start() + 1 :]
        case 4:
            return ptx[: token.start()] + draw.choice(ODD_TOKENS) + ptx[token.end() :]
        case _:
            alike = [other[0] for other in tokens if other[0][0] == token[0][0]]
            return ptx[: token.start()] + draw.choice(alike) + ptx[token.end() :]
    return "".join(lines)


def faults_of(texts):
    library, faults = runtime(), []
    memory = allocate(4 * 2048, "x", 4)
    for text in texts:
        memory.zero_()
        data, address = text.encode("latin-1"), ctypes.c_uint64(memory.data_ptr())
        library.sim_run_ptx(data, ctypes.c_size_t(len(data)), b"kernel", 1, 128, address)
        library.sim_take_remark()
        faults.append(json.loads(library.sim_take_fault().decode(errors="replace") or "{}"))
    return faults


@pytest.fixture(scope="module")
def ptx(cuda):
    library = cuda(SOURCE)
    library.launch(torch.zeros(2048))
    text = library.launch._build.ptx_files()[0].read_text()
    return re.sub(r"//.*|^\s*\.(?:file|section)(?s:.*)", "", text, flags=re.MULTILINE)


def test_the_original_runs(ptx):
    assert worker.call(faults_of, [ptx]) == [{}]


@pytest.mark.parametrize("first_seed", range(0, 1200, 300))
def test_a_mutation_runs_or_is_explained(ptx, first_seed):
    texts = [mutated(ptx, seed) for seed in range(first_seed, first_seed + 300)]
    faults = list(filter(None, worker.call(faults_of, texts)))
    assert all(fault["kind"] in ADVICE and fault["message"] for fault in faults)
    unread = [fault for fault in faults if "cannot read this PTX" in fault["message"]]
    assert 0 < len(unread) < len(faults) < len(texts)
