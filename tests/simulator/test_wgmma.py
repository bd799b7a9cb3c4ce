"""What the simulator makes of wgmma, and of a warpgroup's registers."""

import pytest
import torch
from hopper_kernels import Kernels

pytestmark = pytest.mark.simulator

DECLARATIONS = (
    "__shared__ Packet tile[144]; __shared__ Barrier full, empty; float s[4] = {}, u[4] = {};"
    "const Matrix a = {tile, 64}, b = {tile + 128, 8}; const unsigned two = to_f16_pair(2, 2);"
    "const Packet twos = {{two, two, two, two}}; const Packet* from = (Packet*)x + 100;"
    "if (t == 0) { set_up(full, 1); set_up(empty, 8); } __syncthreads();"
)
STORE = "if (t < 144) tile[t] = twos;"
READY = f"{STORE} publish_stores(); __syncthreads();"
START = "begin_products(s); wgmma(s, a, b); commit_products();"
WAIT = "wait_for_products<0>(s);"
WHOLE = f"{START} {WAIT} x[t] = s[0];"
COPY = "arrive_expecting(full, sizeof tile); copy_bulk(tile, from, sizeof tile, full);"
RELEASE = "if (t % 32 == 0) arrive(empty);"
REFILL = f"if (t == 0) {{ wait(empty, 0); {COPY} wait(full, 0); }}"
# statement: what each thread leaves in x. One product of twos is 16 * 2 * 2.
RIGHT = {
    f"{READY} {WHOLE}": 64,
    f"{READY} begin_products(s); wgmma(s, a, b); wgmma(s, a, b); commit_products();"
    f" wgmma(s, a, b); commit_products(); {WAIT} x[t] = s[3];": 192,
    f"{READY} {START} {WAIT} s[0] += 1; {WHOLE}": 129,
    f"{READY} float fresh[4]; begin_products(); wgmma(fresh, a, b, false); commit_products();"
    " wait_for_products<0>(fresh); x[t] = fresh[1];": 64,
    f"{READY} {START} wgmma(u, a, b); commit_products(); wait_for_products<1>(s); x[t] = s[0];"
    " wait_for_products<0>(u); x[t] += u[0];": 128,
    f"{READY} {START} commit_products(); wait_for_products<1>(s); x[t] = s[0];": 64,
    f"{READY} {WHOLE} {RELEASE} {REFILL}": 64,
    f"{READY} {WHOLE} __syncwarp(); {RELEASE} {REFILL}": 64,
    f"{READY} {WHOLE} if (t % 32 == 31) arrive(empty); {REFILL}": 64,
    f"{READY} {WHOLE} sync_team(1, 256); if (t == 0) {{ {COPY} wait(full, 0); }}": 64,
    f"{READY} {WHOLE} __syncthreads(); {READY} {WHOLE}": 128,
    f"{STORE} publish_stores(); sync_team(1, 256); {WHOLE}": 64,
    f"{STORE} publish_stores(); __syncwarp(); {RELEASE} wait(empty, 0); {WHOLE}": 64,
    "t < 128 ? grow_registers<256>() : shrink_registers<24>(); x[t] = 1;": 1,
    # As in mma, 1 + 0.75 ulp is cut toward zero.
    "if (t < 144) tile[t] = {{to_f16_pair(t < 128 ? 0x3p-13f : 0x1p-13f, 0)}};"
    f" publish_stores(); __syncthreads(); s[0] = 1; {WHOLE}": 1,
}
# statement: (reason, what the report says)
FAULTS = {
    f"{READY} {START} x[t] = s[2];": (
        "unfinished product",
        "Thread 0 of block 0 reads sum 2 of a wgmma that it has not waited for",
    ),
    f"{READY} {START} wait_for_products<1>(s); x[t] = s[0];": ("unfinished product", "reads sum 0"),
    f"{READY} {START} {START} wait_for_products<1>(s); x[t] = s[0];": (
        "unfinished product",
        "sum 0",
    ),
    f"{READY} begin_products(s); wgmma(s, a, b); {WAIT}": (
        "unfinished product",
        "has not committed",
    ),
    f"{READY} wgmma(s, a, b);": ("missing fence", "its first wgmma with no begin_products()"),
    f"{READY} begin_products(); s[3] = x[0]; wgmma(s, a, b);": ("missing fence", "has touched"),
    f"{READY} {WHOLE} wgmma(s, a, b);": ("missing fence", "has touched since its last"),
    f"{READY} float wide[64] = {{}}; begin_products(wide); wgmma(wide, a, {{tile, 8}});"
    " wgmma((float(&)[4])wide, a, b);": ("missing fence", "two shapes"),
    f"{STORE} __syncthreads(); {WHOLE}": ("missing fence", "Thread 0 of block 0 writes tile[0]"),
    f"{STORE} __syncthreads(); publish_stores(); {WHOLE}": ("missing fence", "no publish_stores"),
    f"publish_stores(); {STORE} __syncthreads(); {WHOLE}": ("missing fence", "no publish_stores"),
    f"{STORE} if (t != 130) publish_stores(); __syncthreads(); {WHOLE}": (
        "missing fence",
        "Thread 130 of block 0 writes tile[130]",
    ),
    f"{READY} {WHOLE} __syncthreads(); if (t == 9) tile[3].words[1] = 0; __syncthreads();"
    f" {WHOLE}": ("missing fence", "Thread 9 of block 0 writes tile[3]"),
    f"{STORE} publish_stores(); {WHOLE}": ("race", "and the wgmma of thread 32 reads it"),
    f"if (t == 255) for (Packet& p : tile) p = twos; if (t < 128) {{ {WHOLE} }}": (
        "race",
        "Thread 255 of block 0 writes tile[0] and the wgmma of thread 0 reads it",
    ),
    f"{READY} {START} __syncthreads(); {STORE}": ("race", "that warp 0 has finished the wgmma"),
    f"{READY} {WHOLE} {STORE}": ("race", "that warp 1 has finished the wgmma"),
    f"{READY} {START} {RELEASE} {WAIT} {REFILL}": ("race", "Release a stage only after that wait"),
    f"{READY} {START} if (t == 160) arrive(empty); {WAIT} if (t != 160) {RELEASE} {REFILL}": (
        "race",
        "that warp 5 has finished",
    ),
    f"{READY} {WHOLE} sync_team(1 + t / 128, 128); if (t == 128) {{ {COPY} }}": (
        "race",
        "Thread 128 of block 0 writes tile[0], and nothing says that warp 0",
    ),
    f"if (t == 0) {{ {COPY} }} if (t / 32 != 2) wait(full, 0); {WHOLE}": (
        "missing wait",
        "Thread 64 of block 0 reads tile[0], but has not waited for phase 0 of full",
    ),
    f"if (t == 128) {{ {COPY} }} if (t < 128) {{ {WHOLE} }}": ("missing wait", "phase 0 of full"),
    f"if (t == 128) {{ {COPY} }} if (t < 128) {{ wait(full, 1); {WHOLE} }}": (
        "wrong phase",
        "an odd phase of full (here phase -1)",
    ),
    f"if (t < 144) copy_async(&tile[t], from); publish_stores(); __syncthreads(); {WHOLE}": (
        "missing wait",
        "has started a copy",
    ),
    f"if (t < 143) tile[t] = twos; publish_stores(); __syncthreads(); {WHOLE}": (
        "unwritten read",
        "the 16 bytes at tile[143]",
    ),
    f"if (t < 144) tile[t].words[0] = 0; publish_stores(); __syncthreads(); {WHOLE}": (
        "unwritten read",
        "the 16 bytes at tile[0]",
    ),
    f"{READY} begin_products(); wgmma(s, a, {{tile + 128, 9}});": ("out of bounds", "tile[144]"),
    f"{READY} begin_products(); wgmma(s, {{tile, 64, 11}}, b);": ("out of bounds", "tile[148]"),
    f"{READY} begin_products(); wgmma(s, {{tile, 1024}}, b);": (
        "out of bounds",
        "in 16-byte vectors",
    ),
    f"{READY} begin_products(); wgmma(s, a, {{from, 8}});": ("out of bounds", "not in its block's"),
    f"{READY} if (t < 96) {{ {WHOLE} }}": ("divergence", "thread 96 of the same warpgroup never"),
    f"{READY} if (t >= 32 && t < 160) {{ {WHOLE} }}": ("divergence", "thread 0 of the same"),
    f"{READY} begin_products(); wgmma(s, a, {{tile + t / 32, 8}});": (
        "divergence",
        "thread 32 of the same warpgroup calls it with other arguments",
    ),
    f"{READY} if (t == 0) commit_products();": ("divergence", "All 32 lanes must reach"),
    f"{READY} begin_products(); if (t == 70) wait(full, 0); wgmma(s, a, b);": (
        "deadlock",
        "Thread 70 of block 0 waits for ever",
    ),
    "if (t < 32) shrink_registers<40>();": ("divergence", "calls setmaxnreg, but thread 32"),
}
SPLIT = "t < 256 ? grow_registers<{}>() : shrink_registers<{}>(); x[t] = 1;".format


@pytest.fixture(scope="module")
def kernels(cuda):
    return Kernels(cuda, DECLARATIONS, [*RIGHT, *FAULTS])


@pytest.mark.parametrize("statement", RIGHT)
def test_a_right_use_raises_no_alarm(kernels, statement):
    assert kernels.run(statement)[:256].tolist() == [RIGHT[statement]] * 256


@pytest.mark.parametrize("statement", FAULTS)
def test_a_misuse_is_stopped_at_the_cells_own_line(kernels, statement):
    kernels.assert_stopped(statement, *FAULTS[statement])


def test_a_warpgroup_can_claim_only_the_registers_that_others_give_up(cuda):
    """Each of 384 threads starts with 168. The 1,024 that this leaves over are not the block's."""
    fits, too_many, too_few = SPLIT(232, 40), SPLIT(240, 32), SPLIT(160, 40)
    kernels = Kernels(cuda, "", [fits, too_many, too_few], threads=384)
    assert kernels.run(fits)[:384].tolist() == [1] * 384
    kernels.assert_stopped(too_many, "deadlock", "to 240. The other warpgroups leave it 232")
    kernels.assert_stopped(too_few, "launch", "has 168 registers, and cannot grow to 160")


def test_the_last_warps_of_a_block_may_be_too_few_for_a_warpgroup(cuda):
    kernels = Kernels(cuda, "", ["begin_products();"], threads=160)
    kernels.assert_stopped("begin_products();", "divergence", "its warpgroup has only 32 threads")


@pytest.mark.parametrize("count", [4, 56, 60, 64])
@pytest.mark.parametrize(
    ("first", "packet_stride", "group_stride"), [(0, 128, 8), (2, 113, 8), (3, 157, 9), (1, 8, 16)]
)
def test_the_sums_are_those_of_the_headers_formulas(
    cuda, count, first, packet_stride, group_stride
):
    library = cuda("""#include <course/mbarrier.cuh>
        #include <course/wgmma.cuh>
        using namespace course;
        template <int COUNT>
        __global__ void k(const float* x, float* out, int first, int stride, int groups) {
          __shared__ Packet tile[640];
          __shared__ Barrier full;
          if (threadIdx.x == 0) {
            set_up(full, 1);
            arrive_expecting(full, sizeof tile);
            copy_bulk(tile, x, sizeof tile, full);
          }
          __syncthreads();
          wait(full, 0);
          float sums[COUNT];
          begin_products();
          const Packet* a = tile + first;
          wgmma(sums, {a, stride, groups}, {a + 320, stride, groups}, false);
          commit_products();
          wait_for_products<0>(sums);
          const int w = threadIdx.x / 32, g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
          for (int n = 0; n < COUNT; n++) {
            out[(16 * w + n / 2 % 2 * 8 + g) * 2 * COUNT + n / 4 * 8 + 2 * t + n % 2] = sums[n];
          }
        }
        void f(const float* x, float* out, int count, int first, int stride, int groups) {
          auto kernel = count == 4 ? k<4> : count == 56 ? k<56> : count == 60 ? k<60> : k<64>;
          kernel<<<1, 128>>>(x, out, first, stride, groups);
        }""")
    vectors = torch.randint(-99, 100, (640, 8), generator=torch.Generator().manual_seed(0)).float()

    def matrix(start, rows):
        at = start + torch.arange(rows) // 8 * group_stride + torch.arange(rows) % 8
        return torch.cat([vectors[at], vectors[at + packet_stride]], dim=1)

    out = torch.zeros(64, 2 * count)
    library.f(vectors.half().view(torch.float32), out, count, first, packet_stride, group_stride)
    assert out.equal(matrix(first, 64) @ matrix(320 + first, 2 * count).T)
