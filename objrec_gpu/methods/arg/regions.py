"""The moments of regions, and the affine frames that they give."""

from dataclasses import dataclass

import torch
from torch import Tensor

from objrec_gpu.methods.arg.segmentation import SAMPLES

OUTLINE_POINTS = 16


@dataclass(frozen=True)
class Moments:
    """N regions, each known by a sample of its pixels."""

    points: Tensor  # (N, SAMPLES, 2)
    weights: Tensor  # (N, SAMPLES), each row summing to 1
    areas: Tensor  # (N,)
    centres: Tensor  # (N, 2)
    covariances: Tensor  # (N, 3): xx, xy, yy

    @classmethod
    def of(cls, points: Tensor, counts: Tensor, areas: Tensor, pitches: Tensor) -> "Moments":
        weights = (torch.arange(SAMPLES, device=counts.device) < counts[:, None]) / counts[:, None]
        centres = (weights[:, None] @ points)[:, 0]
        x, y = (points[..., axis] - centres[:, axis, None] for axis in range(2))
        own = pitches.square() / 12  # a pixel is a square, not a point
        xx, xy, yy = ((product * weights).sum(1) for product in (x * x, x * y, y * y))
        return cls(points, weights, areas, centres, torch.stack([xx + own, xy, yy + own], 1))

    def __getitem__(self, regions: Tensor) -> "Moments":
        return Moments(*(part.index_select(0, regions) for part in vars(self).values()))

    def mean(self, values: Tensor) -> Tensor:
        """Of (N, SAMPLES) values over each region."""
        return (values * self.weights).sum(1)

    def variances(self) -> tuple[Tensor, Tensor]:
        """Along the minor and the major axis."""
        xx, xy, yy = self.covariances.unbind(1)
        spread = torch.hypot((xx - yy) / 2, xy)
        return (xx + yy) / 2 - spread, (xx + yy) / 2 + spread

    def axes(self) -> Tensor:
        """The (N, 2, 2) square roots of the covariances: they map the unit circle onto each region's ellipse."""
        xx, xy, yy = self.covariances.unbind(1)
        root = (xx * yy - xy * xy).sqrt()
        return (torch.stack([xx + root, xy, xy, yy + root], 1) / (xx + yy + 2 * root).sqrt()[:, None]).view(-1, 2, 2)

    def shape(self, axes: Tensor) -> tuple[Tensor, Tensor]:
        """Describe the regions in the frames that `axes` give, which are `self.axes()` turned by any angle.

        Returns:
            invariants: (N, 3): ln(det(covariance) / area²), and |mean z³| and |mean z⁴| of the points z.
            outlines: (N, OUTLINE_POINTS), the farthest point in each direction.
        """
        a, b, c, d = axes.view(-1, 4, 1).unbind(1)
        x, y = (self.points[..., axis] - self.centres[:, axis, None] for axis in range(2))
        determinant = a * d - b * c
        u, v = (d * x - b * y) / determinant, (a * y - c * x) / determinant
        u2, v2 = u * u - v * v, 2 * u * v
        third = torch.hypot(self.mean(u2 * u - v2 * v), self.mean(u2 * v + v2 * u))
        fourth = torch.hypot(self.mean(u2 * u2 - v2 * v2), self.mean(2 * u2 * v2))
        sectors = (
            torch.atan2(v, u) * (OUTLINE_POINTS / (2 * torch.pi)) + (OUTLINE_POINTS + 0.5)
        ).long() % OUTLINE_POINTS
        outlines = u.new_zeros(len(u), OUTLINE_POINTS).scatter_reduce_(1, sectors, u * u + v * v, "amax").sqrt()
        return torch.stack([2 * (determinant[:, 0] / self.areas).log(), third, fourth], 1), outlines
