"""Links between features, in numba."""

import numpy as np
import torch
from torch import Tensor

from objrec_gpu.core.features import Array
from objrec_gpu.ops.jit import compiled


def shared_links(model_places: Tensor, query_places: Tensor, matched: Tensor, radius: int) -> Tensor:
    counts = np.zeros((len(matched), 2), np.int64)
    _shared_links(model_places.numpy(), query_places.numpy(), matched.numpy(), radius, counts)
    return torch.from_numpy(counts)


@compiled
def _shared_links(model_places: Array, query_places: Array, matched: Array, radius: int, counts: Array) -> None:
    models, features, locations, _ = model_places.shape
    limit = np.float32(radius * radius)
    # The matched features alone, as (location, coordinate, feature): x and y in the model, then in the query.
    places = np.zeros((locations, 4, features + 32), np.float32)
    in_model, in_query = np.empty(features + 32, np.float32), np.empty(features + 32, np.float32)
    for model in range(models):
        count = 0
        for i in range(features):
            if not matched[model, i]:
                continue
            for a in range(locations):
                for axis in range(2):
                    places[a, axis, count] = model_places[model, i, a, axis]
                    places[a, 2 + axis, count] = query_places[model, i, a, axis]
            earlier = (count + 31) // 32 * 32  # whole vectors are quicker than an exact count
            for j in range(earlier):
                in_model[j] = in_query[j] = limit + 1
            for a in range(locations):
                x, y, u, v = places[a, 0, count], places[a, 1, count], places[a, 2, count], places[a, 3, count]
                for b in range(locations):
                    for j in range(earlier):
                        dx, dy = places[b, 0, j] - x, places[b, 1, j] - y
                        du, dv = places[b, 2, j] - u, places[b, 3, j] - v
                        in_model[j] = min(in_model[j], dx * dx + dy * dy)
                        in_query[j] = min(in_query[j], du * du + dv * dv)
            links = shared = 0
            for j in range(count):
                links += in_model[j] <= limit
                shared += max(in_model[j], in_query[j]) <= limit
            counts[model, 0] += links
            counts[model, 1] += shared
            count += 1
