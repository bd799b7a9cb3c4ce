import torch
from torch import Tensor, zeros

from ..work import Task, Work, counts, integers, reals


def all_pairs_euclidean(m: int, n: int, width: int) -> Task:
    return Task([zeros(m, n), reals(m, width), reals(n, width), m, n, width], torch.cdist)


def nearest_point_in_cloud(queries: int, n: int) -> Task:
    """Small whole coordinates make the distances exact, and a tie goes to the first point."""

    def reference(q: Tensor, points: Tensor) -> Tensor:
        return torch.cat([((p[:, None] - points) ** 2).sum(2).argmin(1) for p in q.split(256)])

    q, points = integers(1024, queries, 3).float(), integers(1024, n, 3).float()
    return Task([counts(queries), q, points, queries, n], reference)


def softened_gravity(n: int) -> Task:
    """A body is its three coordinates and its mass."""

    def reference(bodies: Tensor) -> Tensor:
        def pulls(places: Tensor) -> Tensor:
            offsets = bodies[:, :3] - places[:, None]
            strengths = bodies[:, 3] * ((offsets**2).sum(2) + 0.01) ** -1.5
            return (offsets * strengths[..., None]).sum(1)

        return torch.cat([pulls(places) for places in bodies[:, :3].split(256)])

    bodies = reals(n, 4)
    bodies[:, 3].abs_()
    return Task([zeros(n, 3), bodies, n], reference)


WORKS = [
    Work(all_pairs_euclidean, (2000, 3000, 48), "pairs_naive pairs_shared pairs_register_tiles"),
    Work(nearest_point_in_cloud, (1500, 6000), "nearest_per_thread nearest_per_warp"),
    Work(
        softened_gravity,
        (14_000,),
        "gravity_naive gravity_rsqrt gravity_shared gravity_split",
    ),
]
