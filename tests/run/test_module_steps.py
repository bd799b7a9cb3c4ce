"""A step that calls the module of course_utils.nn which its problem offers."""

import math
from unittest import mock

import pytest
import torch
from judging import judge

from course_utils import CourseError, count, problem
from course_utils._check.trial import try_case
from course_utils._check.verdict import best_class
from course_utils._host.backend import backend
from course_utils._host.tf32 import true_float32
from course_utils._measure.timing import measure, shortcuts
from course_utils._problem.arguments import offered_module
from course_utils._problem.cases import checked_cases
from course_utils._problem.reference import draw_inputs, draw_model
from course_utils._problem.results import Results
from course_utils._run import worker
from course_utils._run.step import as_step
from course_utils.nn._plan import best_plan

each_problem = pytest.mark.parametrize(
    "chosen",
    [problem(name) for name in ("dilated_block", "dilated_tower", "separable_block")],
    ids=lambda p: p.name,
)


@each_problem
def test_the_module_holds_the_references_own_tensors(chosen):
    model = draw_model(chosen, checked_cases(chosen)[0])
    seed, module = torch.get_rng_state(), offered_module(chosen, model)
    assert torch.equal(seed, torch.get_rng_state())
    assert type(module).__module__.startswith("course_utils.nn")
    for ours, theirs in zip(module.parameters(), model.parameters(), strict=True):
        assert ours.data_ptr() == theirs.data_ptr() and not ours.requires_grad


@pytest.mark.slow
@each_problem
def test_it_is_checked_on_tensor_cores(chosen):
    verdict = judge(chosen, lambda x, module: module(x), ranks=True)
    assert verdict.passed and not verdict.notes
    assert best_class(verdict.outcomes) == "tf32"


@pytest.mark.hopper
def test_blocks_that_share_a_tile_do_not_race(tmp_path):
    (tmp_path / "one_tile.py").write_text(
        "from course_utils import Case, problem\n"
        "full = problem('dilated_block').file\n"
        "Model, get_inputs, get_init_inputs = full.Model, full.get_inputs, full.get_init_inputs\n"
        "residual, MODULE, PRECISION = full.residual, full.MODULE, 'tf32'\n"
        "CASES = [Case(name='many taps', shape=(1, 128, 40), init=(128, 40, 31, 1))]\n"
    )
    assert best_plan(1, 40, 128, 256, 31, 1).parts > 1
    assert judge(problem(tmp_path / "one_tile.py"), lambda x, module: module(x)).passed


@each_problem
def test_its_kernels_are_counted(chosen):
    counts = count(chosen, lambda x, module: module(x), shape=checked_cases(chosen)[0].shape)
    assert counts.reads["x"] >= 1


@each_problem
def test_a_peer_leaves_it_on_tensor_cores(chosen, launches):
    case = checked_cases(chosen)[0]
    model, x = (
        draw_model(chosen, case).to(backend().device),
        draw_inputs(chosen, case)[0].to(backend().device),
    )
    call = as_step(lambda x, module: module(x)).bind(chosen, model, [x], Results({"out": x}))
    before = call()
    with measure.at_its_fastest(tf32_products=False, tf32_convolutions=False):
        pass
    assert launches and torch.equal(call(), before)
    with true_float32():
        assert not torch.equal(call(), before)


def test_only_a_problem_with_a_module_offers_one():
    with pytest.raises(CourseError, match="offers only x, n and out"):
        judge(problem("silu"), lambda x, module: module(x))
    with pytest.raises(CourseError, match="module and out"):
        judge(problem("dilated_block"), lambda x, model: model(x))


@pytest.mark.gpu
@each_problem
def test_it_is_timed_in_a_graph(chosen):
    def time_all_of_it():
        # Tests that share the GPU can make one call slow enough for a shortcut.
        with mock.patch.multiple(
            shortcuts, _SECONDS_FOR_A_SLOW_CALL=math.inf, _SECONDS_FOR_A_WHOLE_BATCH=math.inf
        ):
            step = as_step(lambda x, module: module(x))
            return measure.time_step(chosen, 0, step, "tf32", "yours")

    timing = worker.call(time_all_of_it)
    assert timing.gpu and timing.meets == "tf32" and not timing.shortcut


def test_what_a_custom_op_allocates_starts_as_nan(monkeypatch, launches):
    """Or an output that its kernel left unwritten could still hold the last right answer."""

    def fully_fused(x, parameters):
        is_nan.append(x.new_empty(1 << 20).isnan().all().item())
        return x.clone()

    is_nan = []
    monkeypatch.setattr("course_utils.nn._separable._BLOCK._fully_fused", fully_fused)
    try_case(problem("separable_block"), as_step(lambda x, module: module(x)), 0, "tf32")
    assert is_nan == [True]
