"""What goes wrong when people build: stale caches, interrupted builds and unreadable errors."""

import inspect
import os
import time

import pytest
import torch

from course_utils import BuildError, CourseError, check, load_inline, problem
from course_utils._build import diagnostics
from course_utils._host import backend as _backend
from course_utils._host import toolchain
from course_utils._run.cuda_cell import run_cuda_cell

FILL = """
__global__ void fill_kernel(int* out) { out[0] = VALUE; }
void fill(int* out) { fill_kernel<<<1, 1>>>(out); }
"""
COMPUTED_INCLUDE = '#define NAME "outer.h"\n#include NAME'


def filled(library):
    out = torch.zeros(1, dtype=torch.int32)
    library.fill(out)
    return out.item()


@pytest.fixture
def builds(monkeypatch):
    """The calls that reach PyTorch's own load_inline."""
    calls, real = [], toolchain.pytorch_load_inline()

    def record(**arguments):
        calls.append(arguments)
        return real(**arguments)

    monkeypatch.setattr(toolchain, "pytorch_load_inline", lambda: record)
    return calls


def test_it_takes_the_arguments_of_pytorchs_own():
    with toolchain.cpp_extension() as extension:
        theirs = list(inspect.signature(extension.load_inline).parameters)
    assert list(inspect.signature(load_inline).parameters) == theirs


def test_an_edit_rebuilds_without_pytorchs_headers_and_a_repeat_does_not(cuda, builds, tmp_path):
    for value in (1, 2, 1, 2):
        assert filled(cuda(FILL.replace("VALUE", str(value)), build_directory=tmp_path)) == value
    assert [call["no_implicit_headers"] for call in builds] == [True, True]


def test_flags_are_part_of_the_key_and_are_left_as_they_were(cuda):
    ldflags = ["-lm"]
    assert [filled(cuda(FILL, f"-DVALUE={v}", extra_ldflags=ldflags)) for v in (3, 4)] == [3, 4]
    assert ldflags == ["-lm"]


def test_nothing_rebuilds_after_a_restart(cuda, python, tmp_path):
    source = FILL.replace("VALUE", "5")
    cuda(source, build_directory=tmp_path)
    script = f"""
import torch.utils.cpp_extension as extension
from course_utils import load_inline
extension.load_inline = None
print(load_inline("test", cuda_sources={source!r}, build_directory={str(tmp_path)!r}).fill)
"""
    assert "<launcher fill(out)>" in python(script).communicate()[0]


@pytest.mark.parametrize("include", ['/* sizes */ #include "outer.h"', COMPUTED_INCLUDE])
def test_editing_only_a_nested_header_rebuilds(cuda, builds, tmp_path, include):
    folder = tmp_path / "my héaders"
    (folder / "deep").mkdir(parents=True)
    (folder / "outer.h").write_text('#include "deep/inner.h"\n')
    options = {"extra_include_paths": [folder], "build_directory": tmp_path}
    for value in (6, 7, 6, 7):
        (folder / "deep/inner.h").write_text(f"#define VALUE {value}\n")
        assert filled(cuda(include + FILL, **options)) == value
    assert len(builds) == 2


def test_a_header_of_the_same_name_in_another_folder_is_another_header(cuda, tmp_path):
    for value in (1, 2):
        (folder := tmp_path / str(value)).mkdir()
        (folder / "outer.h").write_text(f"#define VALUE {value}\n")
        options = {"extra_include_paths": [folder], "build_directory": tmp_path}
        library = cuda(COMPUTED_INCLUDE + FILL, **options)
        assert filled(library) == value
        assert library.fill._build.sources["outer.h"].path == folder / "outer.h"


def test_a_header_that_is_saved_during_the_build_is_read_again(cuda, monkeypatch, tmp_path):
    header, real = tmp_path / "outer.h", toolchain.pytorch_load_inline()
    header.write_text("#define VALUE 1\n")

    def build_and_save(**arguments):
        real(**arguments)
        if "1" in header.read_text():
            header.write_text("#define VALUE 2\n")

    monkeypatch.setattr(toolchain, "pytorch_load_inline", lambda: build_and_save)
    options = {"extra_include_paths": [tmp_path], "build_directory": tmp_path}
    assert filled(cuda(COMPUTED_INCLUDE + FILL, **options)) == 2


def test_text_as_windows_saves_it_builds_the_same(cuda, tmp_path):
    header = "// größe\n#define VALUE \\\n  8\n".replace("\n", "\r\n")
    (tmp_path / "value.h").write_bytes(header.encode("utf-8-sig"))
    source = ('\ufeff#include "value.h"  // µ' + FILL).replace("\n", "\r\n")
    assert filled(cuda(source, extra_include_paths=[tmp_path])) == 8


def test_a_failed_build_works_once_its_outside_cause_is_mended(cuda, tmp_path):
    """The linker script is nothing that the cache's key knows about."""
    options = {"extra_ldflags": [str(tmp_path / "extra.ld")], "build_directory": tmp_path}
    with pytest.raises(BuildError, match="extra.ld"):
        cuda(FILL, "-DVALUE=9", **options)
    (tmp_path / "extra.ld").write_text("INPUT(-lm)")
    assert filled(cuda(FILL, "-DVALUE=9", **options)) == 9


@pytest.mark.parametrize("signal_number", [2, 9], ids=["interrupted", "killed"])
def test_the_build_after_a_cut_off_one_works(cuda, python, tmp_path, signal_number):
    source = FILL.replace("VALUE", "10")
    process = python(f"""
import signal
from course_utils import load_inline
signal.signal(signal.SIGINT, signal.default_int_handler)
load_inline("test", cuda_sources={source!r}, build_directory={str(tmp_path)!r})
""")
    while not any(tmp_path.glob("*-*/build.ninja")):
        assert process.poll() is None, process.communicate()[0]
        time.sleep(0.005)
    process.send_signal(signal_number)
    process.communicate()
    assert process.returncode != 0
    assert filled(cuda(source, build_directory=tmp_path)) == 10


def test_it_builds_with_nothing_on_path(cuda, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert filled(cuda(FILL, "-DVALUE=11", build_directory=tmp_path)) == 11


def test_a_missing_compiler_gets_one_sentence(cuda, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-c++")
    with pytest.raises(
        CourseError, match=r"^no-such-c\+\+ was not found: install a C\+\+ compiler.*\.$"
    ):
        cuda(FILL, "-DVALUE=12")


@pytest.mark.parametrize(
    ("toolkit", "sentence"),
    [(None, "no nvcc: install CUDA toolkit 12"), (13, "driver runs only CUDA 12")],
)
def test_an_unusable_toolkit_gets_one_sentence(monkeypatch, toolkit, sentence):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (8, 0))
    monkeypatch.setattr(torch.version, "cuda", "12.8")
    monkeypatch.setattr(toolchain, "nvcc_release", lambda: toolkit)
    monkeypatch.setattr(_backend, "driver_release", lambda: 12)
    monkeypatch.setenv("FUSED_COURSE_BACKEND", "auto")
    chosen = _backend.backend.__wrapped__()
    assert not chosen.is_gpu and sentence in chosen.why_simulated
    monkeypatch.setenv("FUSED_COURSE_BACKEND", "gpu")
    with pytest.raises(CourseError, match=sentence):
        _backend.backend.__wrapped__()


def test_a_setting_forces_the_simulator(monkeypatch):
    monkeypatch.setattr(_backend, "_obstacle_to_gpu", lambda: None)
    monkeypatch.setenv("FUSED_COURSE_BACKEND", "simulator")
    assert not _backend.backend.__wrapped__().is_gpu
    monkeypatch.setenv("FUSED_COURSE_BACKEND", "cpu")
    with pytest.raises(CourseError, match="auto, gpu or simulator"):
        _backend.backend.__wrapped__()


def test_cuda_as_cpp_sources_gets_one_sentence():
    with pytest.raises(
        BuildError, match=r"^cpp_sources holds CUDA code.* belong in cuda_sources\.$"
    ):
        load_inline("test", FILL, functions="fill")


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("VALUE;", "valeu;", 3),
        ("VALUE;", "1", 3),
        ("VALUE; }", "1; }\n#include <no_such.h>", 4),
        ("(out); }", "(out, 2); }", 4),
        ("<<<1, 1>>>", "<<<out, 1>>>", 4),
    ],
)
def test_a_compile_error_shows_the_cells_own_line_and_little_else(old, new, line):
    body = FILL.replace(old, new).replace("VALUE", "1")
    with pytest.raises(BuildError) as raised:
        run_cuda_cell("", body, {})
    message = str(raised.value)
    assert f"line {line}:  {body.splitlines()[line - 2].strip()}" in message
    assert len(message) < 700 and os.sep * 2 not in message and "-isystem" not in message


def test_pythons_power_operator_gets_a_hint(cuda):
    with pytest.raises(BuildError, match=r"no \*\* operator"):
        cuda("float square(float d) { return d**2; }")


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ('void f() { course::require(true, ""); }', "require needs #include <course/require.cuh>"),
        (
            "#include <course/gelu.cuh>\n"
            "__device__ float f(float v) { return course::gelu(course::warp_sum(v)); }",
            "warp_sum needs #include <course/reduce.cuh>",
        ),
        (
            "__device__ void f() { course::Packet packet; }",
            "Packet needs #include <course/ptx.cuh>",
        ),
        (
            "void f() { course::multiprocessors(); }",
            "multiprocessors needs #include <course/detail/hopper_card.cuh>",
        ),
        ("#include <course/gelu.cuh>\nvoid f() { course::no_such_thing(); }", None),
    ],
)
def test_a_missing_header_of_the_courses_is_named(cuda, source, advice):
    with pytest.raises(BuildError) as raised:
        cuda(source)
    found = [line for line in str(raised.value).splitlines() if "needs #include" in line]
    assert found == [f"course::{advice} in this cell."] * bool(advice)


def test_too_much_static_shared_memory_gets_the_same_advice_from_every_back_end(cuda):
    source = """
    __global__ void large_kernel(float* out) {
      __shared__ float large[12289];
      large[threadIdx.x] = 1.0f;
      __syncthreads();
      out[0] = large[blockIdx.x];
    }
    void large(float* out) { large_kernel<<<1, 1>>>(out); }
    """
    if _backend.backend().is_gpu and torch.cuda.get_device_capability() == (9, 0):
        pytest.skip("code for sm_90a may declare more")
    with pytest.raises(CourseError) as raised:
        cuda(source).large(torch.zeros(1))
    assert str(raised.value).splitlines()[-1] == diagnostics.STATIC_SHARED_LIMIT


def test_a_verbose_build_keeps_the_compilers_text(cuda):
    with pytest.raises(BuildError, match="line 2:.*VALUE"):
        cuda(FILL, verbose=True)


def test_a_failed_cell_takes_its_old_launcher_away():
    namespace = {}
    run_cuda_cell("-D VALUE=13", FILL, namespace)
    assert list(namespace) == ["fill"]
    with pytest.raises(BuildError):
        run_cuda_cell("", FILL, namespace)
    with pytest.raises(BuildError, match="The cell with fill did not compile"):
        check(problem("silu"), namespace["fill"])


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("__global__ void alone() {}", "has no launcher"),
        ("void odd(float** rows) {}", r"cannot call odd, because of `float\*\* rows`"),
        ("void twice(int a) {}\nvoid twice(float a) {}", "Two launchers are called twice"),
        (
            "int absent(int);\nint f(int a) { return absent(a); }",
            r"absent\(int\) is declared and used",
        ),
    ],
)
def test_what_python_cannot_call_is_explained(cuda, source, words):
    with pytest.raises(BuildError, match=words):
        cuda(source)


def test_names_like_pytorchs_do_not_make_a_cell_classic(cuda):
    assert cuda("int half_of(int at) { return at / 2; }  // not torch::Tensor").half_of(9) == 4


def test_flags_reach_nvcc_as_they_were_written(cuda):
    source = "int three() { return 3; }\nint value() { return VALUE + sizeof TEXT; }"
    assert cuda(source, "-DVALUE=2*three()", """-O3 '-DTEXT="a *b;c"'""").value() == 6 + 7


@pytest.mark.parametrize(
    "flags",
    [
        "-arch sm_80 -rdc=true --std c++11 -Werror all-warnings -lm -Xlinker -z,now -o fill",
        "-gencode arch=compute_75,code=sm_75 -G --use_fast_math -Xptxas -v -Xcompiler -Wall",
    ],
)
def test_flags_from_a_command_line_work(cuda, flags):
    assert filled(cuda(FILL, "-DVALUE=14", flags)) == 14


def test_plain_cuda_has_what_nvcc_gives_it_unasked(cuda):
    """Light headers lack the first, and PyTorch's flags switch the second off."""
    source = """
    #include <cuda_fp16.h>
    __global__ void fill_kernel(int* out, half value) { out[0] = value + value; }
    void fill(int* out) { fill_kernel<<<1, 1>>>(out, std::max(1.0f, 4.0f)); }
    """
    assert filled(cuda(source)) == 8


REFUSED = """
#include <course/silu.cuh>
float gain = 1;
static float on_host(float v) { return v; }
{declaration}
__global__ void kernel(float* out) {{
  out[1] = course::silu(out[2]);
  {statement}
}}
void launch(float* out) {{ kernel<<<1, 1>>>(out); }}
""".replace("{ return v; }", "{{ return v; }}")


@pytest.mark.parametrize(
    ("declaration", "statement", "line", "words"),
    [
        ("", "out[0] = on_host(1);", 8, "calling a __host__ function"),
        ("", "out[0] = gain;", 8, "undefined in device code"),
        ("", 'asm volatile("frobnicate.b32;");', 8, "frobnicate"),
        ('__device__ void f() { asm volatile("bar.sink 0;"); }', "f();", 5, "sink"),
        ("__constant__ float table[40000];", "out[0] = table[blockIdx.x];", 5, "constant data"),
        ("__shared__ float tile[99999];", "atomicAdd(tile + blockIdx.x, 1);", 6, "shared data"),
    ],
)
def test_what_nvcc_or_ptxas_refuses_is_the_users_error(cuda, declaration, statement, line, words):
    with pytest.raises(BuildError, match=words) as raised:
        cuda(REFUSED.format(declaration=declaration, statement=statement))
    assert f"\n\nline {line}:  " in str(raised.value)
    assert "could not be judged" not in str(raised.value)


WITH_MACROS = """
#ifndef THREADS
#define THREADS 32
#define ROWS 1
#endif
#define FIXED 1
int threads() { return THREADS * ROWS * FIXED; }
"""


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-DTHREADS=64"], "a variant's name comes first"),
        (["wide", "THREADS=64"], "write -DTHREADS=64"),
        (["wide", "--use_fast_math THREADS=64"], "write -DTHREADS=64"),
        (["wide", "-DTHREAD=64"], "Did you mean THREADS"),
        (["wide", "-Dthreads_=64"], "Did you mean THREADS"),
        (["wide", "-DFIXED=2"], "between #ifndef FIXED and #endif"),
        (["wide", ["-DTHREADS=64"]], "are strings"),
    ],
)
def test_a_variant_that_would_change_nothing_is_refused(cuda, arguments, words):
    with pytest.raises(CourseError, match=words):
        cuda(WITH_MACROS).threads.variant(*arguments)


def test_a_variant_takes_two_words_a_shared_guard_and_a_macro_for_other_headers(cuda):
    flags = "-D", "THREADS=64", "-DROWS=2", "-DNDEBUG"
    assert cuda(WITH_MACROS).threads.variant("wide", *flags)() == 128
