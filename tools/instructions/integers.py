"""Cases of integer arithmetic, and of operations on bits."""

from collections.abc import Iterator

from .cases import Case, instruction, of_one_type, sequence, spellings, type_of

INTEGERS = "u16 s16 u32 s32 u64 s64"
BITS = "b16 b32 b64"
_WORDS = "u32 s32"
_LONG = "u32 s32 u64 s64"


def sums() -> Iterator[Case]:
    yield from of_one_type(2, "add sub min max", INTEGERS)
    yield from of_one_type(2, "add sub", "sat", "s32")
    yield from of_one_type(2, "add min max", "u16x2 s16x2")
    yield from of_one_type(2, "min max", "relu", "s32 s16x2")
    yield from of_one_type(1, "neg abs", "s16 s32 s64")
    yield from of_one_type(3, "sad", INTEGERS)
    # The simulator leaves a carry above a 16-bit result, which the next instruction must ignore.
    for spelling in spellings("min max mul.hi", "u16 s16"):
        text = f"{{ .reg .b16 t; add.s16 t, %1, %2; {spelling} %0, t, %2; }}"
        yield sequence(text, "b16", "b16 b16")
    for spelling in spellings("shr", "u16 s16"):
        text = f"{{ .reg .b16 t; mul.lo.s16 t, %1, %2; {spelling} %0, t, 3; }}"
        yield sequence(text, "b16", "b16 b16")


def products() -> Iterator[Case]:
    yield from of_one_type(2, "mul", "lo hi", INTEGERS)
    yield from of_one_type(3, "mad", "lo hi", INTEGERS)
    yield from of_one_type(3, "mad mad24", "hi.sat.s32")
    yield from of_one_type(2, "mul24", "lo hi", _WORDS)
    yield from of_one_type(3, "mad24", "lo hi", _WORDS)
    for type, wide in [("u16", "u32"), ("s16", "s32"), ("u32", "u64"), ("s32", "s64")]:
        yield instruction(f"mul.wide.{type}", wide, type, type)
        yield instruction(f"mad.wide.{type}", wide, type, type, wide)
    for spelling in spellings("dp4a dp2a.lo dp2a.hi", _WORDS, _WORDS):
        yield instruction(spelling, "b32", "any32", "any32", "b32")
    for spelling in spellings("div rem", INTEGERS):
        type = type_of(spelling)
        yield instruction(spelling, type, type, f"nonzero_{type}")


def carries() -> Iterator[Case]:
    """The carry is set from x3, and shows in y1."""
    opcodes = "add.cc addc addc.cc sub.cc subc subc.cc"
    products = "mad.lo.cc mad.hi.cc madc.lo madc.hi madc.lo.cc madc.hi.cc"
    for spelling in spellings(f"{opcodes} {products}", _LONG):
        type = type_of(spelling)
        sources = "%2, %3, %4" if spelling.startswith("mad") else "%2, %3"
        if spelling.startswith("sub"):
            before, after = "sub.cc.u32 t, 0, %5;", "subc.u32 %1, 0, 0;"
        else:
            before, after = "add.cc.u32 t, %5, -1;", "addc.u32 %1, 0, 0;"
        text = f"{{ .reg .b32 t; .reg .b{type[1:]} d; {before} {spelling} d, {sources}; {after}"
        text += f" mov.b{type[1:]} %0, d; }}"
        yield sequence(text, f"{type} u32", f"{type} {type} {type} below_2", name=spelling)
    for first, second in [("sub", "addc"), ("add", "subc")]:
        text = f"{first}.cc.u32 %0, %2, %3; {second}.u32 %1, 0, 0;"
        yield sequence(text, "u32 u32", "u32 u32")


def moves() -> Iterator[Case]:
    yield from of_one_type(1, "mov", f"{BITS} f32 f64")
    yield sequence("mov.b32 %0, {%1, %2};", "b32", "b16 b16")
    yield sequence("mov.b64 %0, {%1, %2};", "b64", "b32 b32")
    yield sequence("mov.b64 %0, {%1, %2, %3, %4};", "b64", "b16 b16 b16 b16")
    yield sequence("mov.b32 {%0, %1}, %2;", "b16 b16", "b32")
    yield sequence("mov.b64 {%0, %1}, %2;", "b32 b32", "b64")
    yield sequence("mov.b64 {_, %0, _, %1}, %2;", "b16 b16", "b64")
    bytes = ".reg .b8 a, b, c, d;"
    text = f"{{ {bytes} mov.b32 {{a, b, c, d}}, %1; mov.b32 %0, {{c, a, d, b}}; }}"
    yield sequence(text, "b32", "any32")
    yield sequence(f"{{ {bytes} mov.b16 {{a, b}}, %1; mov.b16 %0, {{b, a}}; }}", "b16", "any16")
    for type, literal in [("s32", "-7"), ("u32", "0x1fU"), ("u32", "017"), ("u32", "0b101")]:
        yield sequence(f"mov.{type} %0, {literal};", type, "")
    for type, literal in [("f32", "0f3FC00001"), ("f32", "0.1"), ("f64", "0dBFF8000000000001")]:
        yield sequence(f"mov.{type} %0, {literal};", type, "")


def logic() -> Iterator[Case]:
    yield from of_one_type(2, "and or xor", BITS)
    yield from of_one_type(1, "not cnot", BITS)
    operations = ["and.pred r, p, q", "or.pred r, p, q", "xor.pred r, p, q", "and.pred r, !p, q"]
    for text in [*operations, "not.pred r, p", "mov.pred r, q", "mov.pred r, 1", "mov.pred r, 0"]:
        whole = f"setp.ne.u32 p, %1, 0; setp.ne.u32 q, %2, 0; {text}; selp.u32 %0, 1, 0, r;"
        yield sequence(whole, "u32", "below_2 below_2", name=text)
    for table in [0x00, 0x1E, 0x80, 0x96, 0xCA, 0xE8, 0xFE]:
        yield sequence(f"lop3.b32 %0, %1, %2, %3, {table};", "b32", "b32 b32 b32")
    for spelling in spellings("lop3", "and or", "b32"):
        text = f"setp.ne.u32 q, %5, 0; {spelling} %0|p, %2, %3, %4, 0x80, q; selp.u32 %1, 1, 0, p;"
        yield sequence(text, "b32 u32", "b32 b32 b32 below_2", name=spelling)
    for spelling in [*spellings("shl", BITS), *spellings("shr", f"{BITS} {INTEGERS}")]:
        yield instruction(spelling, type_of(spelling), type_of(spelling), "amount")
    for spelling in spellings("shf", "l r", "wrap clamp", "b32"):
        yield instruction(spelling, "b32", "b32", "b32", "amount")


def fields() -> Iterator[Case]:
    yield from of_one_type(1, "brev", "b32 b64")
    for spelling in [*spellings("popc clz", "b32 b64"), *spellings("bfind", "- shiftamt", _LONG)]:
        yield instruction(spelling, "u32", type_of(spelling))
    # PTX restricts a field's start and length to a byte.
    for type in _LONG.split():
        yield instruction(f"bfe.{type}", type, type, "below_70", "below_70")
    for type in ["b32", "b64"]:
        yield instruction(f"bfi.{type}", type, type, type, "below_70", "below_70")
    yield instruction("fns.b32", "b32", "b32", "below_32", "offset")
    for spelling in spellings("bmsk", "wrap clamp", "b32"):
        yield instruction(spelling, "b32", "amount", "amount")
    for spelling in spellings("szext", "wrap clamp", _WORDS):
        yield instruction(spelling, "b32", "b32", "amount")
    for spelling in spellings("prmt.b32", "- f4e b4e rc8 ecl ecr rc16"):
        yield instruction(spelling, "b32", "any32", "any32", "any32")


def video() -> Iterator[Case]:
    types = "u32.u32.u32 s32.s32.s32 u32.s32.u32"
    for count, kind in [(2, "u16x2"), (4, "any32")]:
        opcodes = " ".join(
            f"v{name}{count}" for name in ["add", "sub", "avrg", "absdiff", "min", "max"]
        )
        comparisons = spellings(f"vset{count}", "u32.u32 s32.s32", "eq ne lt le gt ge")
        sums = [f"vset{count}.s32.u32.lt.add", *spellings(opcodes, "s32.s32.s32", "add")]
        for spelling in [*spellings(opcodes, types, "- sat"), *comparisons, *sums]:
            yield instruction(spelling, "b32", kind, kind, "b32")
