import torch
from torch import Tensor, zeros

from ..work import Task, Work, integers, reals


def kmeans_cluster_sums(n: int, features: int, clusters: int) -> Task:
    def reference(points: Tensor, labels: Tensor) -> Tensor:
        return points.new_zeros(clusters, features).index_add(0, labels, points)

    tensors = zeros(clusters, features), integers(8, n, features).float(), integers(clusters, n)
    return Task([*tensors, n, features, clusters], reference)


def weighted_bin_totals(n: int, bins: int) -> Task:
    def reference(places: Tensor, weights: Tensor) -> Tensor:
        return weights.new_zeros(bins).index_add(0, places, weights)

    return Task([zeros(bins), integers(bins, n), integers(8, n).float(), n, bins], reference)


def bilinear_point_splat(n: int, side: int) -> Task:
    def reference(points: Tensor, masses: Tensor) -> Tensor:
        grid, cells = masses.new_zeros(side * side), points.floor()
        for dx, dy in (0, 0), (0, 1), (1, 0), (1, 1):
            corners = cells + cells.new_tensor([dx, dy])
            shares = (1 - (points - corners).abs()).prod(1)
            grid.index_add_(0, (corners[:, 1] * side + corners[:, 0]).long(), shares * masses)
        return grid.view(side, side)

    # Denser in the middle, and on eighths of a cell so that the sums are exact.
    places = (reals(n, 2) + reals(n, 2) + 2) / 4
    points = torch.floor(places * (side - 2) * 8) / 8
    return Task([zeros(side, side), points, integers(4, n).float() + 1, n, side], reference)


WORKS = [
    Work(
        kmeans_cluster_sums,
        (200_000, 24, 100),
        "thread_per_point thread_per_feature sums_in_shared block_per_cluster",
    ),
    Work(weighted_bin_totals, (1_500_000, 360), "bins_global bins_shared bins_per_warp"),
    Work(bilinear_point_splat, (300_000, 500), "splat_per_point splat_per_corner"),
]
