"""A kernel for each spelling of the matrix instructions, for tools/matrix_instructions.py.

A block is one trial. It fills the instruction's operands from its parts of a, b and c, knowing
nothing of their layout, and writes the result to its part of d.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

WORDS = 3072  # of each input, for each trial
BITS = {"s4": 4, "u4": 4, "s8": 8, "u8": 8, "e4m3": 8, "e5m2": 8, "f16": 16, "bf16": 16}
BITS |= {"b32": 32, "s32": 32, "tf32": 32, "f32": 32, "f64": 64}

_LAYOUTS = ("row", "col")
_WMMA_SHAPES = ((16, 16, 16), (32, 8, 16), (8, 32, 16))
_SWIZZLES = {0: 0, 128: 1, 64: 2, 32: 3}  # bytes: the descriptor's field
_PRELUDE = (
    f"constexpr int kWords = {WORDS};"
    + """
using Words = const unsigned*;
template <class T, int N> __device__ void fetch(T (&registers)[N], Words from) {
  for (int i = 0; i < N; i++) {
    registers[i] = ((const T*)from)[(i * blockDim.x + threadIdx.x) % (kWords * 4 / sizeof(T))];
  }
}
template <class T, int N> __device__ void put(const T (&registers)[N], unsigned* to) {
  for (int i = 0; i < N; i++) ((T*)to)[i * blockDim.x + threadIdx.x] = registers[i];
}
__device__ __noinline__ void copy(Words from, unsigned* to) {
  __syncthreads();
#pragma unroll 1
  for (int i = threadIdx.x; i < kWords; i += blockDim.x) to[i] = from[i];
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
}
__shared__ __align__(1024) unsigned shared_a[kWords], shared_b[kWords];
__device__ unsigned address(Words pointer) { return __cvta_generic_to_shared(pointer); }
"""
)


@dataclass(frozen=True)
class Spelling:
    name: str
    body: str
    words: int  # of each trial's result
    types: tuple[str, str, str, str] = ("b32",) * 4  # of D, A, B and C
    threads: int = 32


@dataclass(frozen=True)
class _Fragment:
    name: str
    count: int
    is_double: bool = False

    @classmethod
    def of(cls, name: str, elements: int, kind: str, threads: int = 32) -> "_Fragment":
        return cls(name, elements * BITS[kind] // max(BITS[kind], 32) // threads, kind == "f64")

    @property
    def words(self) -> int:
        return self.count * (1 + self.is_double)

    def declared(self) -> str:
        return f"{'long long' if self.is_double else 'unsigned'} {self.name}[{self.count}];"

    def fetched(self, source: str) -> str:
        return f"{self.declared()} fetch({self.name}, {source});"


def _asm(text: str, result: _Fragment | None, *sources: _Fragment | str, way: str = "=") -> str:
    """Each {} in the text stands for the next operand. A string is a constraint with its value."""
    written: list[str] = []
    read: list[str] = []
    operands = []
    for operand in filter(None, [result, *sources]):
        first = len(written) + len(read)
        if isinstance(operand, str):
            operands.append(f"%{first}")
            read.append(operand)
            continue
        operands.append("{" + ", ".join(f"%{first + i}" for i in range(operand.count)) + "}")
        letter = (way if operand is result else "") + ("l" if operand.is_double else "r")
        constraints = [f'"{letter}"({operand.name}[{i}])' for i in range(operand.count)]
        (written if operand is result else read).extend(constraints)
    lists = f"{', '.join(written)} : {', '.join(read)}"
    return f'asm volatile("{text.format(*operands)}" : {lists} : "memory");'


def _shape(m: int, n: int, k: int) -> str:
    return f"m{m}n{n}k{k}"


def _tile_moves() -> Iterator[Spelling]:
    row = '"r"(address(shared_a) + (threadIdx.x * 37 + 5) % 101 * 16)'
    for count, way in product((1, 2, 4), ("", ".trans")):
        tiles, rest = _Fragment("D", count), f"sync.aligned.m8n8.x{count}{way}.shared.b16"
        load = _asm(f"ldmatrix.{rest} {{}}, [{{}}];", tiles, row)
        body = f"copy(a, shared_a); {tiles.declared()} {load} put(D, d);"
        yield Spelling(f"ldmatrix.{rest}", body, 32 * count)
        store = _asm(f"stmatrix.{rest} [{{}}], {{}};", None, row, tiles)
        body = f"copy(a, shared_a); {tiles.fetched('b')} {store} copy(shared_a, d);"
        yield Spelling(f"stmatrix.{rest}", body, WORDS)
    name = "movmatrix.sync.aligned.m8n8.trans.b16"
    move = f'asm volatile("{name} %0, %0;" : "+r"(D[0]));'
    yield Spelling(name, f"{_Fragment('D', 1).fetched('a')} {move} put(D, d);", 32)


def _factor(name: str, elements: int, kind: str, is_wmma: bool) -> _Fragment:
    return _Fragment(name, 8) if is_wmma and kind == "f16" else _Fragment.of(name, elements, kind)


def _warp_product(name: str, shape: tuple[int, int, int], *types: str) -> Spelling:
    (m, n, k), (of_d, of_a, of_b, of_c) = shape, types
    a = _factor("A", m * k, of_a, name.startswith("wmma"))
    b = _factor("B", n * k, of_b, name.startswith("wmma"))
    c, d = _Fragment.of("C", m * n, of_c), _Fragment.of("D", m * n, of_d)
    body = a.fetched("a") + b.fetched("b") + c.fetched("c") + d.declared()
    body += _asm(name + " {}, {}, {}, {};", d, a, b, c) + " put(D, d);"
    return Spelling(name, body, 32 * d.words, (of_d, of_a, of_b, of_c))


def _mma() -> Iterator[Spelling]:
    kinds = [("f32", "f16", "f16", 8), ("f16", "f16", "f16", 8), ("f32", "bf16", "bf16", 8)]
    kinds += [("f32", "tf32", "tf32", 4), ("f64", "f64", "f64", 4), ("f64", "f64", "f64", 8)]
    kinds += [("s32", "s8", "s8", 16), ("s32", "u8", "s8", 16), ("s32", "s4", "u4", 32)]
    cases = [((16, 8, k * times), d, a, b) for d, a, b, k in kinds for times in (1, 2)]
    cases += [((16, 8, 32), "f32", a, b) for a, b in product(("e4m3", "e5m2"), repeat=2)]
    cases += [((8, 8, 4), "f64", "f64", "f64"), ((8, 8, 16), "s32", "s8", "u8")]
    cases += [((8, 8, 32), "s32", "u4", "s4")]
    for shape, d, a, b in dict.fromkeys(cases):
        for limit in ("", ".satfinite") if d == "s32" else ("",):
            name = f"mma.sync.aligned.{_shape(*shape)}.row.col{limit}.{d}.{a}.{b}.{d}"
            yield _warp_product(name, shape, d, a, b, d)


def _wmma_kinds() -> Iterator[tuple[tuple[int, int, int], str, str]]:
    """Shape, factors and sums."""
    pairs = [("f16", "f32"), ("f16", "f16"), ("bf16", "f32"), ("s8", "s32"), ("u8", "s32")]
    yield from ((shape, *pair) for shape in _WMMA_SHAPES for pair in pairs)
    yield (16, 16, 8), "tf32", "f32"
    yield (8, 8, 4), "f64", "f64"


def _wmma_products() -> Iterator[Spelling]:
    for shape, factors, sums in _wmma_kinds():
        types = f"{sums}.{sums}" if factors == "f16" else f"{sums}.{factors}.{factors}.{sums}"
        limit = ".satfinite" if factors == "u8" else ""
        for layouts in ("row.col", "col.row"):
            name = f"wmma.mma.sync.aligned.{layouts}.{_shape(*shape)}.{types}{limit}"
            yield _warp_product(name, shape, sums, factors, factors, sums)
    for shape, (d, c) in product(_WMMA_SHAPES, [("f32", "f16"), ("f16", "f32")]):
        name = f"wmma.mma.sync.aligned.row.row.{_shape(*shape)}.{d}.{c}"
        yield _warp_product(name, shape, d, "f16", "f16", c)


def _wmma_move(matrix: str, layout: str, shape: tuple[int, int, int], kind: str) -> Spelling:
    """Shared memory and a stride for one layout, and a generic address for the other."""
    m, n, k = shape
    elements = {"a": m * k, "b": n * k}.get(matrix, m * n)
    fragment = _factor("D", elements, kind, is_wmma=matrix in "ab")
    space = ".shared" if layout == "row" else ""
    place = '"r"(address(shared_a + 8))' if space else '"l"(shared_a + 8)'
    rest = f"{matrix}.sync.aligned.{layout}.{_shape(*shape)}{space}.{kind}"
    if matrix == "d":
        store = _asm(f"wmma.store.{rest} [{{}}], {{}}, {{}};", None, place, fragment, '"r"(48)')
        body = f"copy(a, shared_a); {fragment.fetched('b')} {store} copy(shared_a, d);"
        return Spelling(f"wmma.store.{rest}", body, WORDS)
    load = _asm(f"wmma.load.{rest} {{}}, [{{}}], {{}};", fragment, place, '"r"(48)')
    if matrix == "c" and not space:
        load = _asm(f"wmma.load.{rest} {{}}, [{{}}];", fragment, '"l"(a)')
    body = f"copy(a, shared_a); {fragment.declared()} {load} put(D, d);"
    return Spelling(f"wmma.load.{rest}", body, 32 * fragment.words)


def _wmma_moves() -> Iterator[Spelling]:
    for (shape, factors, sums), matrix, layout in product(_wmma_kinds(), "abcd", _LAYOUTS):
        if factors != "u8":
            yield _wmma_move(matrix, layout, shape, factors if matrix in "ab" else sums)


def _descriptor(array: str, swizzle: int, is_transposed: bool, start: int, phase: int) -> str:
    leading, stride = 144, 288  # with gaps
    if swizzle:
        leading, stride = (16 * swizzle, 8 * swizzle) if is_transposed else (16, 8 * swizzle + 256)
    fields = leading // 16 << 16 | stride // 16 << 32 | phase << 49 | _SWIZZLES[swizzle] << 62
    return f'"l"((address({array}) + {start}) / 16 | {fields:#x}ull)'


def _wgmma(
    n: int,
    types: str,
    *,
    swizzle: int = 0,
    transposed: str = "",
    negated: str = "",
    in_registers: bool = False,
    adds: bool = True,
    start: int = 0,
    phase: int = 0,
) -> Spelling:
    of_d, of_a, of_b = types.split(".")[-3:]
    opcode = f"wgmma.mma_async.sync.aligned.{_shape(64, n, 256 // BITS[of_a])}.{types}"
    switches = [int(adds)]
    if of_d != "s32":
        switches += [-1 if matrix in negated else 1 for matrix in "ab"]
    if BITS[of_a] == 16:
        switches += [int(matrix in transposed) for matrix in "ab"[in_registers:]]
    d, registers = _Fragment.of("D", 64 * n, of_d, 128), _Fragment("A", 4)
    a, b = (_descriptor(f"shared_{m}", swizzle, m in transposed, start, phase) for m in "ab")
    text = f"wgmma.fence.sync.aligned; {opcode} {{}}, {{}}, {{}}, {str(switches)[1:-1]};"
    text += " wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
    body = registers.fetched("a") if in_registers else "copy(a, shared_a);"
    body += f"copy(b, shared_b); {d.fetched('c')}"
    body += _asm(text, d, registers if in_registers else a, b, way="+") + " put(D, d);"
    name = f"{opcode} {switches} swizzle={swizzle} start={start} phase={phase}"
    name += " from registers" * in_registers
    return Spelling(name, body, 128 * d.words, (of_d, of_a, of_b, of_d), threads=128)


def _wgmmas() -> Iterator[Spelling]:
    half = "f32.f16.f16"
    others = ["f16.f16.f16", "f32.bf16.bf16", "f32.tf32.tf32", "f32.e4m3.e5m2", "f16.e5m2.e4m3"]
    for types in [half, *others, "s32.s8.u8", "satfinite.s32.u8.s8"]:
        yield _wgmma(16, types)
        yield _wgmma(8, types, swizzle=64, in_registers=True)
    for swizzle in _SWIZZLES:
        yield _wgmma(72, half, swizzle=swizzle, transposed="a")
        yield _wgmma(72, half, swizzle=swizzle, transposed="b")
        yield _wgmma(8, half, swizzle=swizzle, start=384)
        yield _wgmma(8, half, swizzle=swizzle, start=384, phase=3)
    yield _wgmma(8, half, swizzle=128, start=96)
    yield _wgmma(24, half, swizzle=128, transposed="ab", start=64)
    yield _wgmma(8, half, transposed="b", in_registers=True, negated="a")
    yield _wgmma(8, half, negated="b")
    yield _wgmma(8, half, negated="ab", adds=False)
    yield _wgmma(256, half, swizzle=0, adds=False, start=16, in_registers=True)


def spellings() -> dict[str, Spelling]:
    families = (_tile_moves, _mma, _wmma_products, _wmma_moves, _wgmmas)
    return {spelling.name: spelling for family in families for spelling in family()}


def source() -> str:
    """Its launcher is run(which, trials, a, b, c, d)."""
    kernels, launches = [], []
    for number, spelling in enumerate(spellings().values()):
        kernels.append(
            f"__global__ void kernel{number}(Words a, Words b, Words c, unsigned* d) {{\n"
            "  a += blockIdx.x * kWords, b += blockIdx.x * kWords, c += blockIdx.x * kWords;\n"
            f"  d += blockIdx.x * {spelling.words};\n  {spelling.body}\n}}\n"
        )
        launches.append(
            f"  if (which == {number}) kernel{number}<<<trials, {spelling.threads}>>>"
            "((Words)a, (Words)b, (Words)c, (unsigned*)d);\n"
        )
    launcher = "void run(int which, int trials, const int* a, const int* b, const int* c, int* d)"
    return f"{_PRELUDE}{''.join(kernels)}{launcher} {{\n{''.join(launches)}}}\n"
