"""Walls for the tests, and a finite-volume solution that shares no code with the package's."""

import numpy as np
from hypothesis import strategies as st
from scipy.linalg import eigh_tridiagonal

from kanphys.walls.wall import Layer, Wall

HOUR, DAY = 3600.0, 86400.0


def solid(thickness, conductivity, density, specific_heat):
    return Layer(thickness / conductivity, thickness * density * specific_heat, thickness)


def between(*layers, outside=0.04, inside=0.13):
    return Wall((Layer(outside), *layers, Layer(inside)))


STEEL, WOOL, CONCRETE = solid(0.0007, 50, 7800, 450), solid(0.2, 0.035, 30, 1000), solid(0.2, 1.8, 2400, 1000)
# Wall IV of Wang and Chen, Building and Environment 38 (2003), with its design day and the flow that it gives.
CAVITY = between(solid(0.105, 0.84, 1700, 800), Layer(0.18), solid(0.1, 1.63, 2300, 1000), outside=0.06, inside=0.12)
SOL_AIR = np.fromstring(
    "24.4 24.4 23.8 23.3 23.3 23.8 25.5 27.2 29.4 31.6 33.8 36.1 "
    "43.3 49.4 53.8 55.0 52.7 45.5 30.5 29.4 28.3 27.2 26.1 25.0",
    sep=" ",
)
FLOW = np.fromstring(
    "23.165 21.194 19.155 17.146 15.212 13.375 11.671 10.166 8.955 8.112 7.690 7.709 "
    "8.165 9.107 10.747 13.210 16.396 19.982 23.461 26.138 27.378 27.325 26.407 24.950",
    sep=" ",
)
HARD_WALLS = {
    "cavity": CAVITY,
    "steel": between(STEEL),
    "stone": between(solid(1, 2.3, 2600, 900)),
    "massless": between(Layer(0.18), Layer(2.0, 0, 0.1)),
    "bare": between(CONCRETE, outside=0, inside=0),
    "twin leaves": between(CONCRETE, solid(0.4, 0.005, 180, 800), CONCRETE, outside=0.1, inside=0.1),
    "sandwich": between(STEEL, WOOL, STEEL, outside=0, inside=0),
    "many layers": between(*[solid(0.02, 1.8, 2400, 1000), Layer(0.05), solid(0.01, 0.04, 20, 1400)] * 10),
}


def _logs(low, high):
    return st.floats(np.log(low), np.log(high)).map(np.exp)


_SOLIDS = st.builds(solid, _logs(5e-4, 0.3), _logs(0.02, 60), _logs(10, 8000), _logs(400, 2000))
_SURFACES = st.sampled_from([0.0, 0.04, 0.13])
_LAYERS = st.lists(_SOLIDS | st.builds(Layer, _logs(0.01, 2)), min_size=1, max_size=6)
WALLS = st.builds(lambda layers, out, room: between(*layers, outside=out, inside=room), _LAYERS, _SURFACES, _SURFACES)


def finite_volumes(wall, seconds, outside, inside, cells=40):
    """The flow into the room, the cells' depths and their temperatures, from a steady start, exact in time."""
    edges = (1 - np.cos(np.linspace(0, np.pi, cells + 1))) / 2
    shares, middles = np.diff(edges), (edges[1:] + edges[:-1]) / 2
    places, capacities, depths, passed, top = [], [], [], 0.0, 0.0
    for layer in wall.layers:
        if layer.capacity:
            places += list(passed + layer.resistance * middles)
            depths += list(top + layer.thickness * middles)
            capacities += list(layer.capacity * shares)
        passed, top = passed + layer.resistance, top + layer.thickness
    if not places:
        return (outside - inside) / passed, np.empty(0), np.empty((len(seconds), 0))
    links, root, reach = 1 / np.diff([0, *places, passed]), np.sqrt(capacities), np.array(places) / passed
    diagonal, beside = (links[:-1] + links[1:]) / root**2, -links[1:-1] / (root[:-1] * root[1:])
    rates, modes = eigh_tridiagonal(diagonal, beside, lapack_driver="stemr")
    steady = np.outer(outside, 1 - reach) + np.outer(inside, reach)
    lags = [np.zeros(len(rates))]
    for step, change in zip(np.diff(seconds), np.diff(steady, axis=0) * root @ modes, strict=True):
        lags.append(lags[-1] * np.exp(-rates * step) + change * np.expm1(-rates * step) / (rates * step))
    lagging = np.array(lags) @ modes.T / root
    return (outside - inside) / passed + lagging[:, -1] * links[-1], np.array(depths), steady + lagging
