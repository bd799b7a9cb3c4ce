"""DilatedTower at random sizes and types."""

from course_utils import problem
from course_utils.nn import DilatedTower
from course_utils.problem_parts import sweeps

full = problem("dilated_tower").file
Model, get_inputs, get_init_inputs = full.Model, full.get_inputs, full.get_init_inputs
residual, bytes_moved, flops = full.residual, full.bytes_moved, full.flops

PRECISION = "tf32"
MODULE = DilatedTower
BENCHMARK_STEPS = {"DilatedTower": lambda x, module: module(x)}
BENCHMARKS = sweeps.sweep("dilated_tower", sweeps.dilated_tower, large=8, small=2)
