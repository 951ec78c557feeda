"""Colour modes of windows, in Triton."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from objrec_gpu.ops.windows.reference import Windows

_PIXELS_IN_A_WARP = 256  # 8 for each thread: they stay in registers, and a sum crosses few threads
_TAKEN = tl.constexpr(1024 << 16)  # a blue that is near no centre: cheaper than a mask beside the colours


def window_modes(windows: Windows, radius: int, steps: int, seeds: int, min_support: int) -> tuple[Tensor, Tensor]:
    count = len(windows.starts)
    modes = windows.starts.new_zeros(count, seeds, dtype=torch.int32)
    counts = modes.new_empty(count)
    if count:
        pixels = windows.pixels.contiguous().view(torch.int32)
        layout = windows.starts.contiguous(), windows.strides.contiguous(), windows.order.contiguous()
        cells = triton.next_power_of_2(windows.side**2)
        tile = min(32, _PIXELS_IN_A_WARP // cells)
        with torch.cuda.device_of(modes):
            _find_modes[(triton.cdiv(count, tile),)](
                pixels, *layout, modes, counts, count, radius**2, steps, seeds, min_support,
                SIDE=windows.side, CELLS=cells, TILE=tile, num_warps=1,
            )  # fmt: skip
    return modes, counts


@triton.jit(do_not_specialize=["count"])
def _find_modes(
    pixels: tl.tensor,
    starts: tl.tensor,
    strides: tl.tensor,
    order: tl.tensor,
    modes: tl.tensor,
    counts: tl.tensor,
    count: int,
    limit: int,
    steps: int,
    seeds: int,
    min_support: int,
    SIDE: tl.constexpr,
    CELLS: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    """Peel TILE windows side by side. Each is a column of pixels, in the order in which they become seeds."""
    window = tl.program_id(0).to(tl.int64) * TILE + tl.arange(0, TILE)
    rank = tl.arange(0, CELLS)[:, None]
    exists, inside = window < count, rank < SIDE * SIDE
    cell = tl.load(order + rank, inside, 0).to(tl.int32)
    at = tl.load(starts + window, exists, 0) + tl.load(strides + window, exists, 0) * (cell // SIDE) + cell % SIDE
    pixel = tl.load(pixels + at, inside & exists, 0)
    colours = tl.where(pixel >> 24 != 0, pixel & 0xFFFFFF, _TAKEN)
    left = tl.sum((colours != _TAKEN).to(tl.int32), 0)

    found, first_mode = tl.zeros_like(left), tl.zeros_like(left)
    seed = 0
    while (seed < seeds) & (tl.max(left) >= min_support):
        centre = tl.min(tl.where(colours != _TAKEN, rank << 24 | colours, 0x7FFFFFFF), 0) & 0xFFFFFF
        rest, support = colours, left
        step = 0
        while step < steps:
            before = centre
            centre, support, rest = _shift(colours, before, limit)
            step = tl.where(tl.max(centre ^ before) == 0, steps, step + 1)
        # A window with too few pixels left runs on with the others, but can no longer reach `min_support`.
        mode, kept = centre | support << 24, support >= min_support
        first_mode = tl.where(found == 0, mode, first_mode)
        tl.store(modes + window * seeds + found, mode, kept & (found > 0))
        found += kept.to(tl.int32)
        colours = rest
        left -= support
        seed += 1
    tl.store(modes + window * seeds, first_mode, found > 1)
    tl.store(counts + window, tl.where(found > 1, found, 0), exists)


@triton.jit
def _shift(colours: tl.tensor, centre: tl.tensor, limit: int) -> tl.tuple:
    """Return the rounded mean of the free pixels near each centre, their number, and the pixels without them."""
    red, green, blue = colours & 255, colours >> 8 & 255, colours >> 16
    dr, dg, db = red - (centre & 255), green - (centre >> 8 & 255), blue - (centre >> 16)
    near = dr * dr + dg * dg + db * db <= limit
    # A window's sums fit 15 bits, so one reduction carries two.
    red_green = tl.sum(tl.where(near, red | green << 16, 0), 0)
    blue_count = tl.sum(tl.where(near, blue | 1 << 16, 0), 0)
    count = blue_count >> 16
    divisor = tl.maximum(2 * count, 1)
    mean_red = (2 * (red_green & 0xFFFF) + count) // divisor
    mean_green = (2 * (red_green >> 16) + count) // divisor
    mean_blue = (2 * (blue_count & 0xFFFF) + count) // divisor
    return mean_red | mean_green << 8 | mean_blue << 16, count, tl.where(near, _TAKEN, colours)
