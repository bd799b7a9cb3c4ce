"""Cases of floating-point arithmetic, and of comparisons."""

from collections.abc import Iterator

from .cases import Bound, Case, instruction, of_one_type, sequence, spellings, type_of
from .integers import BITS, INTEGERS

ROUNDINGS = "rn rz rm rp"
_F16, _BF16 = "f16 f16x2", "bf16 bf16x2"
_FLOAT_COMPARISONS = "eq ne lt le gt ge equ neu ltu leu gtu geu num nan"


def exact() -> Iterator[Case]:
    yield from of_one_type(2, "add sub mul", f"- {ROUNDINGS}", "- ftz", "- sat", "f32")
    yield from of_one_type(2, "add sub mul", f"- {ROUNDINGS}", "f64")
    yield from of_one_type(3, "fma mad", ROUNDINGS, "f32 ftz.f32 sat.f32 ftz.sat.f32 f64")
    yield from of_one_type(2, "div", ROUNDINGS, "f32 ftz.f32 f64")
    yield from of_one_type(1, "rcp sqrt", ROUNDINGS, "f32 ftz.f32 f64")
    yield from of_one_type(1, "neg abs", "f32 ftz.f32 f64")
    yield from of_one_type(2, "min max", "- ftz", "- NaN", "- xorsign.abs", "f32")
    yield from of_one_type(2, "min max", "f64")
    yield from of_one_type(2, "copysign", "f32 f64")


def halves() -> Iterator[Case]:
    yield from of_one_type(2, "add sub mul", "- rn", f"{_F16} {_BF16}")
    yield from of_one_type(2, "add sub mul", "ftz sat ftz.sat", _F16)
    yield from of_one_type(3, "fma.rn", "- ftz", "- sat relu", _F16)
    yield from of_one_type(3, "fma.rn", "- relu", _BF16)
    yield from of_one_type(1, "neg abs", f"{_F16} ftz.f16 ftz.f16x2 {_BF16}")
    yield from of_one_type(2, "min max", "- ftz", "- NaN", "- xorsign.abs", _F16)
    yield from of_one_type(2, "min max", "- NaN", "- xorsign.abs", _BF16)


def approximate() -> Iterator[Case]:
    """A bound is PTX's own for the GPU, plus the simulator's distance from the exact result."""
    for opcode, bound in {
        "rcp.approx": Bound("f32", 1),
        "sqrt.approx": Bound("f32", 2),
        "rsqrt.approx": Bound("f32", 2),
        "ex2.approx": Bound("f32", 3),
        "lg2.approx": Bound("f32", 4, 2**-22),
        "sin.approx": Bound("f32", 0, 2**-20.5),
        "cos.approx": Bound("f32", 0, 2**-20.5),
        "div.approx": Bound("f32", 3),
        "div.full": Bound("f32", 2),
    }.items():
        inputs = ["f32"] * (2 if opcode.startswith("div") else 1)
        for spelling in spellings(opcode, "- ftz", "f32"):
            yield instruction(spelling, "f32", *inputs, bound=bound)
    yield instruction("tanh.approx.f32", "f32", "f32", bound=Bound("f32", 2**13))  # 2^-11 of it
    yield instruction("rsqrt.approx.f64", "f64", "f64", bound=Bound("f64", 2))
    for spelling in spellings("rcp rsqrt", "approx.ftz.f64"):  # an ulp of the high word is 2^32
        yield instruction(spelling, "f64", "f64", bound=Bound("f64", 2**33))
    powers = [*spellings("ex2.approx", _F16), *spellings("ex2.approx.ftz", _BF16)]
    for spelling in [*powers, *spellings("tanh.approx", f"{_F16} {_BF16}")]:
        type = type_of(spelling)
        yield instruction(spelling, type, type, bound=Bound(type, 1))


def _setp(spelling: str, results: str, other: str = "") -> Case:
    type = type_of(spelling)
    text = f"setp.ne.u32 r, %4, 0; mov.pred q, 0; {spelling} {results}, %2, %3{other};"
    text += " selp.u32 %0, 1, 0, p; selp.u32 %1, 1, 0, q;"
    return sequence(text, "u32 u32", f"{type} {type} below_2", f"{spelling} {results}{other}")


def comparisons() -> Iterator[Case]:
    for spelling in [
        *spellings("setp", "eq ne", BITS),
        *spellings("setp", "eq ne lt le gt ge", INTEGERS),
        *spellings("setp", "lo ls hi hs", "u16 u32 u64"),
        *spellings("setp", _FLOAT_COMPARISONS, "f32 ftz.f32 f64 f16 bf16"),
        *spellings("setp", "eq ltu", "ftz.f16"),
    ]:
        yield _setp(spelling, "p")
    pairs = "f16x2 ftz.f16x2 bf16x2"
    for spelling in spellings("setp", "lt ne", f"s16 u32 s64 f32 ftz.f32 f64 {pairs}"):
        yield _setp(spelling, "p|q")
    for spelling in spellings("setp.ge", "and or xor", "s32 f32 f16x2"):
        yield _setp(spelling, "p|q", ", r")
        yield _setp(spelling, "p|q", ", !r")
    for spelling in spellings("setp.gt", "and or xor", "u64 f16"):
        yield _setp(spelling, "p", ", r")

    for spelling in [
        *spellings("set", "lt ne", "u32 s32 f32 f16 bf16", "s16 u32 s64 f32 f64"),
        *spellings("set", "leu", "f16 u16 s16 u32 s32", "f16"),
        *spellings("set", "leu", "u16 s16 u32 s32", "bf16"),
        *spellings("set", "gt", "f16x2.f16x2 u32.f16x2 bf16x2.bf16x2 s32.bf16x2"),
        *spellings("set.eq.ftz", "u32.f32 f16.f16 f16x2.f16x2"),
    ]:
        *_, result, type = spelling.split(".")
        yield instruction(spelling, result, type, type)
    for spelling in spellings("set.le", "and or xor", "u32.f32 f32.s32 f16x2.f16x2"):
        type = type_of(spelling)
        text = f"setp.ne.u32 r, %3, 0; {spelling} %0, %1, %2, !r;"
        yield sequence(text, "u32", f"{type} {type} below_2", name=spelling)


def selections() -> Iterator[Case]:
    for type in ["b16", "s16", "u32", "f32", "s64", "f64"]:
        text = f"setp.ne.u32 p, %3, 0; selp.{type} %0, %1, %2, p;"
        yield sequence(text, type, f"{type} {type} below_2", name=f"selp.{type}")
        for spelling in [f"slct.{type}.s32", *spellings("slct", "- ftz", f"{type}.f32")]:
            yield instruction(spelling, type, type, type, type_of(spelling))
    properties = "finite infinite number notanumber normal subnormal"
    for spelling in spellings("testp", properties, "f32 f64"):
        text = f"{spelling} p, %1; selp.u32 %0, 1, 0, p;"
        yield sequence(text, "u32", type_of(spelling), name=spelling)
