"""fused-course bench: what it times, its warm-up, its files and the tables made from them."""

import dataclasses
import json
import math
import pickle
from collections import Counter

import pytest
import torch

from course_utils._cli import bench, main
from course_utils._display import tables
from course_utils._host.backend import Backend
from course_utils._measure.timing import processes, records, warm_up
from course_utils._measure.timing.benchmark import peers_of
from course_utils._measure.timing.results import FLOOR, Spread, Timing
from course_utils._problem.cases import timed_cases
from course_utils._problem.reference import draw
from course_utils._problem.results import Results
from course_utils._run import worker
from course_utils.problem_parts import sweeps
from tools import ROOT

FILES = bench.problem_files()


def is_shown(name):
    """In a lesson's panel, or in a table of the docs."""
    pages = "".join(page.read_text(encoding="utf-8") for page in tables.pages(ROOT))
    return FILES[name].parent != bench.BENCHMARKS or f": {name} -->" in pages


@pytest.mark.parametrize("name", [n for n in FILES if is_shown(n) or records.own_file(n).exists()])
def test_the_recorded_figures_cover_every_step_and_shape(name):
    """If not, run on a GPU: fused-course bench NAME"""
    benchmark, shapes = bench.benchmark_of(FILES[name]), records.read_own(name)
    quick, slow = peers_of(benchmark.problem)
    steps = {step.name for step in (*benchmark.yours, *benchmark.earlier)}
    assert [shape.shape for shape in shapes] == benchmark.shapes()
    for shape in shapes:
        assert {timing.name for timing in shape.timings} == {*steps, *quick, *slow, FLOOR}
        assert shape.warnings == []
    text = records.own_file(name).read_text(encoding="utf-8")
    assert records.to_json({name: shapes}) == text
    assert text.count("\n") == 2 + sum(1 + len(shape.timings) for shape in shapes)


def test_a_sweep_is_seeded_and_keeps_to_its_ranges():
    cases, again, others = (sweeps.sweep(seed, sweeps.dilated_block, 200, 200) for seed in "aab")
    assert [*map(str, cases)] == [*map(str, again)] != [*map(str, others)]
    for number, case in enumerate(cases):
        C, L, K, _ = case.init
        assert case.shape[1:] == (C, L) and 64 <= C <= 1024 and K in range(3, 32, 2)
        assert math.prod(case.shape) >= 2**20 if number < 200 else math.prod(case.shape) <= 2**20


@pytest.mark.parametrize(
    ("name", "smaller"),
    [
        ("groupnorm_float16", {}),
        ("groupnorm_channels_last", {}),
        ("groupnorm_training", {}),
        ("dilated_tower_sizes", {"shape": (2, 5, 9), "init": (5, 9, 3, 1)}),
        ("dilated_block_sizes", {"shape": (2, 5, 9), "init": (5, 9, 3, 2)}),
        ("convolution_training", {"shape": (2, 5, 9), "init": ("separable_block", 5, 9, 3)}),
        ("convolution_short_training", {"shape": (2, 5, 9), "init": ("dilated_block", 5, 9, 3, 2)}),
        ("convolution_short_samples", {"shape": (2, 5, 9), "init": ("separable_block", 5, 9, 3)}),
    ],
)
def test_a_benchmarks_step_gives_its_models_answer(name, smaller):
    benchmark = bench.benchmark_of(FILES[name])
    case = dataclasses.replace(timed_cases(benchmark.problem)[0], **smaller)
    with torch.no_grad():
        model, inputs = draw(benchmark.problem, case)
        expected = model(*inputs)
        (step,) = benchmark.yours
        torch.testing.assert_close(
            step.bind(benchmark.problem, model, inputs, Results({"out": expected}))(), expected
        )


def test_a_speed_up_is_never_rounded_up_to_a_mark_that_it_misses():
    shape = records.read_own("separable_block_sizes")[0]
    times = {"SeparableBlock": 100.0, "torch.compile": 199.9}
    timings = [
        dataclasses.replace(t, gpu=Spread(*[times.get(t.name, 5.0)] * 3)) for t in shape.timings
    ]
    table = tables.speed_ups([dataclasses.replace(shape, timings=tuple(timings))])
    assert table.splitlines()[2] == f"| {shape.shape} | 100 | 5.00 | 200 | 5.00 | 1.99 |"


@pytest.fixture
def on_a_gpu(monkeypatch):
    """Measures silu as it was recorded, and is interrupted in any other problem."""

    def measure(benchmark):
        if benchmark.name != "silu":
            raise KeyboardInterrupt
        return silu

    silu = records.read_own("silu")
    monkeypatch.setattr(bench, "backend", lambda: Backend("90a"))
    monkeypatch.setattr(bench, "warm_up", (warmed := []).extend)
    monkeypatch.setattr(bench, "_measure", measure)
    return warmed


def test_an_interrupted_benchmark_keeps_the_problems_that_it_finished(on_a_gpu, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        bench.benchmark(["silu", "groupnorm_silu"], False, path := tmp_path / "new" / "f.json")
    assert [benchmark.name for benchmark in on_a_gpu] == ["silu", "groupnorm_silu"]
    assert list(records.read(path)) == ["silu"]


def test_an_output_file_keeps_its_other_problems_however_it_is_laid_out(on_a_gpu, tmp_path):
    stored = json.loads(records.own_file("small_unet").read_text(encoding="utf-8"))
    (path := tmp_path / "f.json").write_text(json.dumps(stored, indent=1))
    bench.benchmark(["silu"], False, path)
    assert records.read(path) == {name: records.read_own(name) for name in ("small_unet", "silu")}


def test_by_default_each_problem_has_a_file_of_its_own(on_a_gpu, monkeypatch, tmp_path):
    monkeypatch.setattr(records, "FOLDER", tmp_path)
    monkeypatch.setattr(tables, "pages", lambda checkout: [])
    bench.benchmark(["silu"], False, None)
    assert [path.name for path in tmp_path.iterdir()] == ["silu.json"]


def test_a_headline_has_the_portable_step_and_the_one_for_hopper():
    names = ("naive", "production", "hopper")
    steps = tuple(Timing(name, "step", Spread(1, 1, 1)) for name in names)
    text = tables.table([dataclasses.replace(records.read_own("silu")[0], timings=steps)], True)
    assert [name in text for name in names] == [False, True, True]


def test_the_tables_can_be_rewritten_without_a_gpu(monkeypatch, tmp_path):
    (page := tmp_path / "page.md").write_text("<!-- figures: silu -->\nold\n<!-- end -->")
    monkeypatch.setattr(tables, "pages", lambda checkout: [page])
    monkeypatch.setattr("sys.argv", ["fused-course", "bench", "--tables"])
    main()
    assert tables.table(records.read_own("silu")) in page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", tables.pages(ROOT), ids=lambda page: page.name)
def test_the_tables_in_the_docs_are_the_recorded_figures(page):
    text = page.read_text(encoding="utf-8")
    assert "µs per call" in text and tables.with_tables(text) == text


def test_the_warm_up_has_a_job_for_each_peer_module_and_lesson():
    names = ("dilated_tower", "small_unet", "groupnorm_training")
    jobs = warm_up._jobs([bench.benchmark_of(FILES[name]) for name in names])
    kinds = Counter(name.partition(" at ")[0] for name in jobs)
    assert kinds["default for dilated_tower"] == kinds["Triton for dilated_tower"] == 2
    assert kinds["the module of dilated_tower"] == 2 and not kinds["the module of small_unet"]
    assert kinds["production of dilated_tower"] == kinds["default for small_unet"] == 1
    assert kinds["GroupNormSiLU of groupnorm_training"] == 4


@pytest.mark.slow
def test_a_job_that_fails_in_the_warm_up_is_reported_and_left(monkeypatch, capsys):
    monkeypatch.setattr(warm_up, "process_count", lambda: 1)
    monkeypatch.setattr(warm_up, "_jobs", lambda steps: {"bad": abs, "good": torch.get_num_threads})
    warm_up.warm_up([])
    printed = capsys.readouterr().err
    assert "Could not prepare bad: TypeError" in printed and "good" not in printed


@pytest.mark.slow
def test_the_pool_and_the_worker_agree_on_what_goes_into_a_cache_key():
    pickled = pickle.dumps, torch.contiguous_format
    with processes.pool(1) as pool:
        assert pool.submit(*pickled).result() == worker.call(*pickled)
