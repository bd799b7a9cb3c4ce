"""A huge parameter of a dilated layer costs no accuracy in the outputs that do not depend on it."""

import pytest
import test_dilated_kernel as portable
import test_resident_kernel as resident
import torch
from outliers import SPOILERS, is_right_at


@pytest.fixture(
    scope="module", params=["portable", pytest.param("resident", marks=pytest.mark.hopper)]
)
def tower(request, cuda):
    if request.param == "portable":
        return portable.tower_of(cuda(portable.SOURCE))
    return resident.tower_of(cuda("#include <course/dilated_hopper.cu>"))


@pytest.mark.parametrize("size", [1e3, 1e6, 1e8, 1e12, 1e30])
@pytest.mark.parametrize("spoil", SPOILERS, ids=lambda spoil: spoil.__name__)
def test_every_position_keeps_its_digits(tower, spoil, size):
    model, x = portable.draw((2, 21, 150), 3, 2)
    spoil(model, size)
    assert is_right_at(model, x, tower(**portable.as_a_tower(model, x))).all()


def test_an_infinite_weight_spoils_only_what_reads_it(tower):
    model, x = portable.draw((2, 70, 40), 5, 2)
    model.norm.weight[69, 20] = torch.inf
    is_right = is_right_at(model, x, tower(**portable.as_a_tower(model, x)))
    assert (~is_right).any(dim=0).nonzero().flatten().tolist() == [16, 18, 20, 22, 24]


def test_layers_in_either_format_follow_each_other(tower):
    (plain, x), (uneven, _) = (portable.draw((13, 70, 130), 3, 1) for _ in range(2))
    uneven.norm.weight[5] *= 1e12
    uneven.norm.bias[5] *= 1e12
    uneven.conv.weight[:, 5] /= 1e12
    models = [plain, uneven, plain]
    layers = [portable.as_a_tower(model, x)["layers"][0] for model in models]
    out = tower(**portable.as_a_tower(plain, x) | {"layers": layers})
    assert is_right_at(torch.nn.Sequential(*models), x, out).all()
