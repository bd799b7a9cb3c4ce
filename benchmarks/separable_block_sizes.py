"""SeparableBlock at random sizes and types."""

from course_utils import problem
from course_utils.nn import SeparableBlock
from course_utils.problem_parts import sweeps

full = problem("separable_block").file
Model, get_inputs, get_init_inputs = full.Model, full.get_inputs, full.get_init_inputs
residual, bytes_moved, flops = full.residual, full.bytes_moved, full.flops

PRECISION = "tf32"
MODULE = SeparableBlock
BENCHMARK_STEPS = {"SeparableBlock": lambda x, module: module(x)}
BENCHMARKS = sweeps.sweep("separable_block", sweeps.separable_block, large=8, small=2)
