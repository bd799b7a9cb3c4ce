"""DilatedBlock at random sizes and types."""

from course_utils import problem
from course_utils.nn import DilatedBlock
from course_utils.problem_parts import sweeps

full = problem("dilated_block").file
Model, get_inputs, get_init_inputs = full.Model, full.get_inputs, full.get_init_inputs
residual, bytes_moved, flops = full.residual, full.bytes_moved, full.flops

PRECISION = "tf32"
MODULE = DilatedBlock
BENCHMARK_STEPS = {"DilatedBlock": lambda x, module: module(x)}
BENCHMARKS = sweeps.sweep("dilated_block", sweeps.dilated_block, large=8, small=2)
