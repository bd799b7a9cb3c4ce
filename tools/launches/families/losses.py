import torch.nn.functional as F
from torch import Tensor, zeros

from ..work import Task, Work, integers, reals


def row_cross_entropy(rows: int, classes: int) -> Task:
    tensors = zeros(rows), reals(rows, classes, bound=6), integers(classes, rows)
    return Task([*tensors, rows, classes], lambda x, y: F.cross_entropy(x, y, reduction="none"))


def row_kl_of_logits(rows: int, classes: int) -> Task:
    def reference(teacher: Tensor, student: Tensor) -> Tensor:
        log_p, log_q = teacher.log_softmax(1), student.log_softmax(1)
        return (log_p.exp() * (log_p - log_q)).sum(1)

    logits = reals(rows, classes, bound=4), reals(rows, classes, bound=4)
    return Task([zeros(rows), *logits, rows, classes], reference)


WORKS = [
    Work(
        row_cross_entropy,
        (1500, 32000),
        "entropy_warp entropy_block entropy_online entropy_online_quads",
    ),
    Work(row_cross_entropy, (10000, 10), "entropy_thread entropy_warp"),
    Work(row_kl_of_logits, (6000, 1000), "kl_thread kl_block kl_in_registers"),
]
