"""Models that keep something outside their state_dict."""

import pytest
from judging import judge

from course_utils import CourseError

X = "torch.randn(8, 64)"


@pytest.mark.parametrize(
    ("init", "update"),
    [
        ("self.h = torch.ones(())", "self.h = self.h + x[0]"),
        ("self.register_buffer('h', torch.ones(64), persistent=False)", "self.h += x[0]"),
        ("self.h = 1", "self.h += 1"),
        ("self.h = 1", "self.h *= 0.998"),
    ],
)
def test_state_outside_the_state_dict_cannot_be_judged(problem_of, init, update):
    chosen = problem_of(f"y = x * self.h; {update}; return y", init, x=X)
    with pytest.raises(CourseError, match="outside its state_dict"):
        judge(chosen, lambda x: x.clone())


@pytest.mark.parametrize(
    ("init", "is_late"),
    [
        ("self.n = 0", "self.n > 500"),
        ("self.n = 0", "self.n % 100 == 0"),
        ("self.n = torch.zeros(())", "self.n > 500"),
        ("self.n = torch.zeros(64)", "self.n[5] > 500"),
        ("self.n = torch.zeros(3, 3)[:1, 0]", "self.n > 500"),
        ("self.register_buffer('n', torch.zeros(2, 3).long(), False)", "self.n.max() > 500"),
        ("self.register_buffer('n', torch.tensor(0), persistent=False)", "self.n > 500"),
    ],
)
def test_a_counter_that_matters_only_later_cannot_be_judged(problem_of, init, is_late):
    chosen = problem_of(f"self.n += 1; return x * (3 if {is_late} else 2)", init, x=X)
    with pytest.raises(CourseError, match="outside its state_dict"):
        judge(chosen, lambda x: 2 * x)


@pytest.mark.parametrize(
    "table", ["torch.tensor([0, torch.nan, -torch.inf])", "torch.eye(3).to_sparse()"]
)
def test_a_constant_table_or_an_unread_counter_is_no_hidden_state(problem_of, table):
    init = f"self.table = {table}; self.n = torch.zeros(64)"
    chosen = problem_of("self.n += 1; return 2 * x", init, x=X)
    assert judge(chosen, lambda x: 2 * x).passed


def test_such_state_is_found_at_a_size_that_is_tried_only_once(problem_of):
    forward = "self.h += 1; return (self.h * x).view(1025, 1024)"
    chosen = problem_of(forward, "self.h = 0", x="torch.randn(1049600)")
    with pytest.raises(CourseError, match="outside its state_dict"):
        judge(chosen, lambda x: x.clone().view(1025, 1024))


def test_an_attribute_that_each_call_makes_anew_is_no_state(problem_of):
    init = "self.last = torch.zeros(8, 64); self.calls = 0"
    chosen = problem_of("self.last = 2 * x; self.calls += 1; return self.last", init, x=X)
    assert judge(chosen, lambda x: 2 * x).passed


@pytest.mark.parametrize(
    ("init", "update", "is_late"),
    [
        ("self.n = 0", "self.n += 1", "self.n == 700"),
        ("self.n = 0", "self.n += 1", "self.n % 11 == 0"),
        ("self.log = []", "self.log.append(x)", "len(self.log) > 500"),
        ("self.log = []", "self.log.append(1)", "sum(self.log) > 500"),
        ("self.log = {}", "self.log[len(self.log)] = 1", "500 in self.log"),
        ("self.t = torch.ones(0)", "self.t = torch.cat([self.t, x[0]])", "self.t.shape[0] > 9999"),
        ("self.stats = {'n': 0}", "self.stats['n'] += 1", "self.stats['n'] > 500"),
        ("self.n = torch.zeros(1).numpy()", "self.n += 1", "self.n[0] > 500"),
        ("import itertools; self.n = itertools.count()", "pass", "next(self.n) > 500"),
        ("self.inner = [nn.Module()]; self.inner[0].n = 0", "self.inner[0].n += 1",
         "self.inner[0].n > 500"),
        ("Model.n = 0", "Model.n += 1", "Model.n > 500"),
        ("import threading; Model.n = [threading.Lock(), 0]", "self.n[1] += 1", "self.n[1] > 500"),
        ("Model.n = (n for n in range(10**9))", "pass", "next(self.n) > 500"),
        ("global n; n = 0", "global n; n += 1", "n > 500"),
        ("self.log = lambda kept=[]: kept", "self.log().append(1)", "len(self.log()) > 500"),
        ("kept = []; self.log = lambda: kept", "self.log().append(1)", "len(self.log()) > 500"),
    ],
)  # fmt: skip
def test_any_state_that_matters_only_later_cannot_be_judged(problem_of, init, update, is_late):
    chosen = problem_of(f"{update}; return x * (3 if {is_late} else 2)", init, x=X)
    with pytest.raises(CourseError, match="outside its state_dict"):
        judge(chosen, lambda x: 2 * x)


@pytest.mark.parametrize(
    "forward",
    [
        "y = 2 * x; y.add_(self.n // 500); return y",
        "y = 2 * x; torch.add(y, self.n // 500, out=y); return y",
        "y = 2 * x; y[0] += self.n // 500; return y",
        "y = torch.full((), 2); z = y; z |= self.n // 500; return x * y",
        "y = 2 * x; row = y[0]; row += self.n // 500; return y",
        "y = x * self.gain; self.gain = 2 + self.n // 500; return y",
        "y = x * self.gains[0]; self.gains[0] = 2 + self.n // 500; return y",
    ],
)
def test_a_counter_is_followed_into_the_answer(problem_of, forward):
    init = "self.n = 0; self.gain = 2; self.gains = [2]"
    with pytest.raises(CourseError, match=r"outside its state_dict \(.*\bn\b"):
        judge(problem_of(f"self.n += 1; {forward}", init, x=X), lambda x: 2 * x)


@pytest.mark.parametrize("extreme", ["max", "min"])
def test_state_that_only_other_inputs_move_cannot_be_judged(problem_of, extreme):
    init = "self.seen = None"
    forward = f"m = x.max(); self.seen = {extreme}(m, self.seen or m); return x / self.seen"
    with pytest.raises(CourseError, match="outside its state_dict"):
        judge(problem_of(forward, init, x=X), lambda x: x / x.max())


@pytest.mark.parametrize("extreme", ["max", "min"])
def test_such_state_too_is_found_at_a_size_that_is_tried_only_once(problem_of, extreme):
    forward = (
        f"m = x[:9].abs().sum(); self.seen = {extreme}(m, self.seen or m); "
        "return (x / self.seen).view(1025, 1024)"
    )
    chosen = problem_of(forward, "self.seen = None", x="torch.randn(1049600)")
    with pytest.raises(CourseError, match="outside its state_dict"):
        judge(chosen, lambda x: (x / x[:9].abs().sum()).view(1025, 1024))


@pytest.mark.parametrize("imported", ["import tally; tick = tally.tick", "from tally import tick"])
def test_state_in_a_file_that_the_problem_imports(problem_of, tmp_path, imported):
    (tmp_path / "tally.py").write_text("n = 0\ndef tick(): global n; n += 1; return n")
    init = f"global tick; import sys; sys.path.append({str(tmp_path)!r}); {imported}"
    chosen = problem_of("return x * (3 if tick() > 5000 else 2)", init, x=X)
    with pytest.raises(CourseError, match=r"outside its state_dict \(n\)"):
        judge(chosen, lambda x: 2 * x)


def test_a_global_that_changes_every_answer_cannot_be_judged(problem_of):
    chosen = problem_of("global n; n += 1; return x * n", "global n; n = 0", x=X)
    with pytest.raises(CourseError, match="outside its state_dict"):
        judge(chosen, lambda x: 2 * x)


@pytest.mark.parametrize(
    ("init", "forward"),
    [
        ("self.log = []", "self.log.append(x.mean().item()); return 2 * x"),
        ("self.stats = {'n': 0}", "self.stats['n'] += 1; return 2 * x"),
        ("self.m = torch.zeros(64)", "self.m.mul_(0.9).add_(x.mean(0)); return 2 * x"),
        ("self.m = 0", "self.m = 0.9 * self.m + x.mean(0); return 2 * x"),
        ("global n; n = 0", "global n; n += 1; return 2 * x"),
        ("Model.n = 0", "Model.n += 1; return 2 * x"),
        ("self.twos = {}", "return x * self.twos.setdefault(x.shape, torch.full_like(x, 2))"),
        ("self.room = torch.empty(8, 64)", "return 2 * self.room.to(x).resize_as_(x).copy_(x)"),
        ("global odd; odd = torch.ones(2).cfloat().conj(), nn.LazyLinear(3)", "return 2 * x"),
        ("import threading; global lock; lock = threading.Lock()", "return 2 * x"),
    ],
)
def test_a_log_a_cache_or_scratch_space_is_harmless(problem_of, init, forward):
    chosen = problem_of(forward, init, x=X)
    assert judge(chosen, lambda x: 2 * x).passed
    assert not judge(chosen, lambda x: 3 * x).passed


@pytest.mark.parametrize(
    "noise",
    [
        "torch.randn_like(x)",
        "1e-4 * random.random()",
        "numpy.random.rand()",
        "torch.tensor(numpy.random.default_rng().random(x.shape)).to(x)",
        "torch.randn(x.shape, dtype=x.dtype, generator=torch.Generator().manual_seed(0)).to(x)",
    ],
)
def test_a_model_that_draws_random_numbers_cannot_be_judged(problem_of, noise):
    chosen = problem_of(f"import numpy, random; return x + {noise}", x=X)
    with pytest.raises(CourseError, match="draws random numbers"):
        judge(chosen, lambda x: x.clone())


def test_noise_in_a_tensor_that_every_call_returns_is_found(problem_of):
    init = "self.y = torch.empty(8, 64)"
    chosen = problem_of("return self.y.to(x).resize_as_(x).normal_().add_(x)", init, x=X)
    with pytest.raises(CourseError, match="draws random numbers"):
        judge(chosen, lambda x: x.clone())


def test_a_random_number_that_changes_nothing_is_harmless(problem_of):
    chosen = problem_of("return x if torch.rand(()) < 0 else 2 * x", x=X)
    assert judge(chosen, lambda x: 2 * x).passed


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("layer", "call"),
    [
        ("nn.LSTM(64, 8)", "self.layer(x)[0]"),
        ("nn.TransformerEncoderLayer(64, 4, 32)", "self.layer(x)"),
        ("nn.utils.parametrizations.weight_norm(nn.Linear(64, 8))", "self.layer(x)"),
        ("nn.utils.spectral_norm(nn.Linear(64, 8))", "self.layer(x)"),
        ("nn.BatchNorm1d(64, momentum=None)", "self.layer(x)"),
        ("nn.Dropout()", "2 * self.layer(x)"),
    ],
)
def test_pytorchs_own_layers_can_be_judged(problem_of, layer, call):
    chosen = problem_of(f"return {call}", f"self.layer = {layer}", x=X)
    assert judge(chosen, lambda x: x.clone()).failure  # a verdict, and no refusal
