"""The six kinds of object in Bilodeau and Bergevin's test of PLASTIQUE.

x points right, y up and z at someone who has the characteristic view. Lengths are in any unit, as the camera zooms.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ..solid import Array
from .meshes import aerofoil, bend, ellipsoid, tube, turned

Groups = tuple[list[Array], list[Array], list[Array]]  # meshes that share a finish: body, limbs and fittings

_ORIGIN, _X, _Y, _Z = np.zeros(3), *np.eye(3)
_VARIATION = 0.13


@dataclass(frozen=True)
class Kind:
    build: Callable[[Generator], Groups]
    elevation: tuple[float, float] = (0, 30)  # degrees above level from which it is photographed


def _vary(rng: Generator, *lengths: float) -> list[float]:
    return [length * rng.uniform(1 - _VARIATION, 1 + _VARIATION) for length in lengths]


def _heading(degrees: float) -> Array:
    """Return the direction at an angle from x towards y."""
    return np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees)), 0])


def _airplane(rng: Generator) -> Groups:
    radius, span, chord, sweep, fin, tail, engine = _vary(rng, 0.115, 0.95, 0.46, 0.36, 0.4, 0.38, 0.058)
    along = np.array([1, 0.98, 0.93, 0.85, 0.74, 0.62, -0.35, -0.55, -0.8, -1])
    girth = radius * np.array([0.08, 0.3, 0.55, 0.78, 0.94, 1, 1, 0.88, 0.56, 0.2])
    # The nose droops and the tail rises.
    rise = (radius - girth) * np.where(along > 0, -0.25, 0.7)
    body = tube(np.outer(along, _X) + np.outer(rise, _Y), girth[:, None], sides=32)
    wings = [aerofoil((-0.73, 0.06, 0), (-0.98, 0.06 + fin, 0), (0.8 * chord, 0.28 * chord))]
    engines = []
    for side in (-1, 1):
        root, tip = np.array([0.12, -0.4 * radius, 0]), np.array([0.12 - sweep, 0.04, side * span])
        wings.append(aerofoil(root, tip, (1.1 * chord, 0.3 * chord)))
        wings.append(aerofoil((-0.8, 0.05, 0), (-0.97, 0.08, side * tail), (0.55 * chord, 0.22 * chord)))
        pod = engine * np.array([(-2, 0.5), (-0.5, 0.95), (1, 1), (2, 0.9), (2, 0.75), (1.2, 0.7)])
        engines.append(turned(root + 0.38 * (tip - root) + (0.4 * chord, -engine, 0), _X, pod))
    return [body], wings, engines


def _stool(rng: Generator) -> Groups:
    height, radius, thickness, spread, leg, rung = _vary(rng, 1, 0.31, 0.08, 0.27, 0.032, 0.33)
    edge = np.array([(0, 0.94), (0.2, 0.985), (0.5, 1), (0.8, 0.985), (1, 0.94)]) * (thickness, radius)
    corners = np.array([(1, 0, 1), (1, 0, -1), (-1, 0, -1), (-1, 0, 1)])
    feet, tops = spread * corners, 0.52 * radius * corners + (height + thickness / 2) * _Y
    legs = [tube(ends, leg) for ends in zip(feet, tops, strict=True)]
    # Neighbouring rungs are staggered, so that their joints do not weaken a leg.
    joints = [feet + (tops - feet) * share for share in (rung, rung + 0.09)]
    rungs = [tube(joints[i % 2][[i - 1, i]], 0.62 * leg) for i in range(4)]
    return [turned(height * _Y, _Y, edge)], legs, rungs


def _lamp(rng: Generator) -> Groups:
    base, thickness, lower, upper, pole, mouth, depth = _vary(rng, 0.25, 0.06, 0.62, 0.55, 0.022, 0.2, 0.38)
    foot = 1.4 * thickness * _Y
    elbow = foot + lower * _heading(rng.uniform(80, 125))
    slope = rng.uniform(5, 60)
    wrist = elbow + upper * _heading(slope)
    aim = _heading(slope - rng.uniform(55, 100))
    outside = [(-0.12, 0.2), (-0.08, 0.3), (0.25, 0.33), (0.4, 0.52), (0.65, 0.78), (1, 1)]
    shade = np.array([*outside, (1, 0.96), (0.65, 0.74), (0.42, 0.48)]) * (depth, mouth)
    stand = np.array([(0, 1), (0.7, 1), (1, 0.92), (1.25, 0.2)]) * (thickness, base)
    joints = [turned(joint, _Z, pole * np.array([(-1.6, 1.9), (1.6, 1.9)])) for joint in (foot, elbow)]
    return (
        [turned(_ORIGIN, _Y, stand), turned(wrist, aim, shade)],
        [tube([foot, elbow], pole), tube([elbow, wrist], pole)],
        [*joints, ellipsoid(wrist + 0.68 * depth * aim, 0.4 * mouth)],
    )


def _cup(rng: Generator) -> Groups:
    height, radius, taper, reach, grip = _vary(rng, 1, 0.45, 0.84, 0.6, 0.052)
    foot = taper * radius
    outside = [(0, 0.86 * foot), (0.03, 0.95 * foot), (0.1, foot), (0.985, radius), (1, radius - 0.012)]
    wall = np.array([*outside, (1, radius - 0.035), (0.985, radius - 0.045), (0.08, foot - 0.05)]) * (height, 1)
    top, bottom = (0.8, foot + 0.79 * (radius - foot)), (0.22, foot + 0.14 * (radius - foot))
    controls = [top, (1, radius + reach), (0.3, radius + reach), bottom]
    handle = bend(*((x - 0.025, y * height, 0) for y, x in controls))
    return [turned(_ORIGIN, _Y, wall)], [tube(handle, (grip, 1.4 * grip))], []


def _compass(rng: Generator) -> Groups:
    length, width, hinge, knob, point = _vary(rng, 1, 0.036, 0.085, 0.2, 0.16)
    opening = rng.uniform(18, 65)
    legs, fittings = [], [tube([_ORIGIN, (hinge + knob) * _Y], 0.7 * width)]
    for side in (-1, 1):
        down = _heading(-90 + side * opening / 2)
        legs.append(tube([_ORIGIN, length * down], width * np.array([(1.1, 0.6), (0.65, 0.5)]), sides=4))
        # One leg holds a needle, the other a lead in a clamp.
        needle = [(0, 0.3), (0.5, 0.25), (1, 0.04)]
        lead = [(-0.7, 1), (0.15, 1), (0.3, 0.45), (0.7, 0.45), (1, 0.08)]
        fittings.append(turned(length * down, down, np.array(lead if side > 0 else needle) * (point, width)))
    return [turned(_ORIGIN, _Z, [(-width, hinge), (width, hinge)])], legs, fittings


def _watering_can(rng: Generator) -> Groups:
    height, radius, length, slope, rose, reach, arch, grip = _vary(rng, 1, 0.43, 1.2, 43, 0.16, 0.55, 0.5, 0.034)
    body = [(0, 1), (0.92, 0.95), (1, 0.62), (1.04, 0.6), (1.04, 0.56), (0.5, 0.56)]
    root, aim = np.array([0.75 * radius, 0.17 * height, 0]), _heading(slope)
    nozzle = root + length * aim
    head = rose * np.array([(-0.3, 0.34), (0, 0.36), (0.95, 1), (1.1, 1), (1.25, 0.6), (1.3, 0.1)])
    back = np.array([(0.9, 0.85), (1 + reach / radius, 1.05), (1 + reach / radius, 0.35), (0.95, 0.18)])
    over = np.array([(-0.8, 0.92), (-0.9, 1.05 + arch), (0.9, 1.05 + arch), (0.8, 0.92)])
    handles = [tube(bend(*(ends @ (-radius * _X, height * _Y))), (grip, 1.6 * grip)) for ends in (back, over)]
    spout = tube([root, nozzle], [[0.6 * rose], [0.32 * rose]])
    return [turned(_ORIGIN, _Y, np.array(body) * (height, radius)), spout], handles, [turned(nozzle, aim, head)]


KINDS = {
    "airplane": Kind(_airplane, elevation=(20, 55)),
    "stool": Kind(_stool),
    "lamp": Kind(_lamp),
    "cup": Kind(_cup),
    "compass": Kind(_compass),
    "watering-can": Kind(_watering_can),
}
