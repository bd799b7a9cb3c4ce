"""A module beside its problem's model, with an input and the problem's tolerance."""

import torch
from against_float64 import DEVICE, randomised
from judging import tolerance_for

from course_utils import nn, problem
from course_utils._problem.precision import precision_of

# module: its problem, the constructor's arguments, the input's shape
KINDS = {
    nn.GroupNormSiLU: ("groupnorm_silu", (12, 3), (3, 12, 40)),
    nn.DilatedBlock: ("dilated_block", (12, 40, 3, 2), (3, 12, 40)),
    nn.DilatedTower: ("dilated_tower", (12, 40, 5, 2), (3, 12, 40)),
    nn.SeparableBlock: ("separable_block", (12, 20, 5), (3, 12, 40)),
}


class Trial:
    def __init__(self, kind, init=None, shape=None):
        name, usual_init, usual_shape = KINDS[kind]
        self.problem = problem(name)
        self.reference = randomised(self.problem.Model(*init or usual_init))
        self.module = kind(*init or usual_init).to(DEVICE)
        self.module.load_state_dict(self.reference.state_dict())
        self.x = torch.randn(shape or usual_shape, device=DEVICE)
        self.layers = len(getattr(self.module, "convs", [None]))

    def admits(self, out, x=None, precision=None):
        x = self.x if x is None else x
        with torch.no_grad():
            residual, precision = (
                self.problem.file.residual(x),
                precision_of(self.problem, precision),
            )
            return tolerance_for(self.reference, [x], residual, precision).admits(out)
