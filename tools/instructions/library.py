"""Cases of CUDA's own functions, called from C++."""

from collections.abc import Iterator

from .cases import Bound, Case

_TYPES = {
    "f16": "__half",
    "f16x2": "__half2",
    "bf16": "__nv_bfloat16",
    "bf16x2": "__nv_bfloat162",
    "f32": "float",
    "f64": "double",
    "u32": "u32",
    "any32": "u32",
    "s32": "int",
    "u64": "u64",
}


def _expression(text: str, inputs: str, bound: Bound | None = None) -> Case:
    """The inputs are a, b and c."""
    kinds = inputs.split()
    names = zip("abc", enumerate(kinds), strict=False)
    values = [f"auto {name} = bits_as<{_TYPES[kind]}>(x{place});" for name, (place, kind) in names]
    return Case(
        f"{text} of {kinds[0]}", kinds, f"{' '.join(values)} y0 = bits_as<u64>({text});", bound
    )


def mathematics() -> Iterator[Case]:
    """Both run the same PTX. Its approximate instructions, and ptxas's fusing, set them apart."""
    for type, names in {
        "f32": "exp exp2 expm1 log log2 log1p sin cos tan tanh erf erfc atan asinh cbrt rsqrt",
        "f64": "exp log sin tanh erf rsqrt",
    }.items():
        for name in names.split():
            yield _expression(f"{name}(a)", type, Bound(type, 4))
    for type, name in [("f32", "pow"), ("f32", "atan2"), ("f32", "hypot"), ("f64", "pow")]:
        yield _expression(f"{name}(a, b)", f"{type} {type}", Bound(type, 4))
    yield _expression("__expf(a)", "f32", Bound("f32", 4))
    yield _expression("1 / (1 + expf(-a))", "f32", Bound("f32", 4))
    for type in ["f32", "f64"]:
        for name in ["round", "floor", "ceil", "rint", "llrint", "ilogb", "isfinite", "signbit"]:
            yield _expression(f"{name}(a)", type)
        for name in ["fmod", "fmax", "fdim", "nextafter"]:
            yield _expression(f"{name}(a, b)", f"{type} {type}")


def intrinsics() -> Iterator[Case]:
    for type in ["f16", "bf16"]:
        for text in ["a + b", "a * b", "a < b", "__hmax(a, b)", "__hfma_relu(a, b, c)", "int(a)"]:
            yield _expression(text, f"{type} {type} {type}")
        for text in ["a / b", "hexp(a)", "hlog(a)", "hsqrt(a)", "hrsqrt(a)", "htanh(a)"]:
            yield _expression(text, f"{type} {type}", Bound(type, 1))
        pair = f"{type}x2"
        for text in ["__hfma2(a, b, c)", "__hsub2_sat(a, b)", "__hgt2(a, b)", "__habs2(a)"]:
            yield _expression(text, f"{pair} {pair} {pair}")
        for text in ["__lowhigh2highlow(a)", "__high2float(a)", "__hlt2_mask(a, b)"]:
            yield _expression(text, f"{pair} {pair}")
    for type in ["__half", "__nv_bfloat16", "__nv_fp8_e4m3", "__nv_fp8_e5m2"]:
        for source in ["f32", "f64", "s32"]:
            yield _expression(f"float({type}(a))", source)
    for text in ["__floats2half2_rn(a, b)", "__floats2bfloat162_rn(a, b)", "__saturatef(a)"]:
        yield _expression(text, "f32 f32")
    for name in ["vadd4", "vaddss2", "vsubus4", "vavgs4", "vabsdiffu4", "vcmpgts4", "vsadu4"]:
        yield _expression(f"__{name}(a, b)", "any32 any32")
    for text in ["__vmaxs2(a, b)", "__byte_perm(a, b, c)", "__dp4a(a, b, c)", "__ffs(a)", "a / 7"]:
        yield _expression(text, "any32 any32 any32")
    for text in ["__umul64hi(a, b)", "a % 1000003", "u64((__int128(a) * b + c) >> 40)"]:
        yield _expression(text, "u64 u64 u64")
