"""Parameters of very different sizes in one dilated block, and a check that they cannot fool."""

import copy


def one_norm_weight(model, size):
    model.norm.weight.data[0, 20] = size


def one_norm_bias(model, size):
    model.norm.bias.data[-1, 20] = size


def all_positions_but_a_few(model, size):
    model.norm.weight.data[:, 12:] *= size


def a_channel_that_the_convolution_scales_back(model, size):
    model.norm.weight.data[3] *= size
    model.norm.bias.data[3] *= size
    model.conv.weight.data[:, 3] /= size


def a_tap_that_the_first_positions_do_not_read(model, size):
    model.norm.bias.data[1] = 8  # so that the other outputs do not rest on one digit of GELU's tail
    model.conv.weight.data[:, 1, 0] = size


SPOILERS = [
    one_norm_weight,
    one_norm_bias,
    all_positions_but_a_few,
    a_channel_that_the_convolution_scales_back,
    a_tap_that_the_first_positions_do_not_read,
]


def is_right_at(model, x, out):
    """For each position, by the size of its own branch, which an outlier elsewhere cannot hide."""
    exact = copy.deepcopy(model).double()(x.double())
    rounding = 2.0**-23 * exact.norm(dim=1)
    return (out - exact).norm(dim=1) <= 2e-3 * (exact - x).norm(dim=1) + rounding
