"""DeepXDE on one benchmark, for `pde.py`: python pde_deepxde.py PROBLEM SECONDS SEED OUTPUT.npy [WEIGHT]

It needs only deepxde and torch. A 3 × 32 tanh network in float64 trains by Adam, then by L-BFGS, and its values on
the 101 × 101 grid go to OUTPUT. Its clock starts after the imports.
"""

import os
import sys
import time

os.environ["DDE_BACKEND"] = "pytorch"

import deepxde as dde
import numpy as np
import torch

ADAM_SHARE = 0.15
# Each residual is divided by the size of its source. These weights of the conditions did best in a sweep of decades.
WEIGHTS = {"helmholtz": 0.1, "burgers": 10, "klein-gordon": 0.1}


def first(u, points, axis):
    return dde.grad.jacobian(u, points, j=axis)


def second(u, points, axis):
    return dde.grad.hessian(u, points, i=axis, j=axis)


def slab(low, high):
    return dde.geometry.GeometryXTime(dde.geometry.Interval(low, high), dde.geometry.TimeDomain(0, 1))


def on(_, there):
    return there


def helmholtz():
    def residual(points, u):
        x, y = points.split(1, dim=1)
        source = (1 - 17 * np.pi**2) * torch.sin(np.pi * x) * torch.sin(4 * np.pi * y)
        return (second(u, points, 0) + second(u, points, 1) + u - source) / (17 * np.pi**2 / 2)

    square = dde.geometry.Rectangle([-1, -1], [1, 1])
    edges = dde.icbc.DirichletBC(square, lambda _: 0, on)
    return dde.data.PDE(square, residual, [edges], 2000, 256, "Sobol"), [(-1, 1), (-1, 1)]


def burgers():
    def residual(points, u):
        return first(u, points, 1) + u * first(u, points, 0) - 0.01 / np.pi * second(u, points, 0)

    domain = slab(-1, 1)
    conditions = [
        dde.icbc.DirichletBC(domain, lambda _: 0, on),
        dde.icbc.IC(domain, lambda points: -np.sin(np.pi * points[:, :1]), on),
    ]
    return dde.data.TimePDE(domain, residual, conditions, 2540, 80, 160, "Sobol"), [(-1, 1), (0, 1)]


def klein_gordon():
    def residual(points, u):
        x, t = points.split(1, dim=1)
        wave = x * torch.cos(5 * np.pi * t)
        source = -25 * np.pi**2 * wave + 6 * x**3 * t - 6 * x * t**3 + (wave + x**3 * t**3) ** 3
        return (second(u, points, 1) - second(u, points, 0) + u**3 - source) / (25 * np.pi**2 / 2)

    def ends(points):
        return points[:, :1] * (np.cos(5 * np.pi * points[:, 1:]) + points[:, 1:] ** 3)

    domain = slab(0, 1)
    conditions = [
        dde.icbc.DirichletBC(domain, ends, on),
        dde.icbc.IC(domain, lambda points: points[:, :1], on),
        dde.icbc.OperatorBC(
            domain, lambda points, u, _: first(u, points, 1) / (5 * np.pi), lambda point, _: np.isclose(point[1], 0)
        ),
    ]
    return dde.data.TimePDE(domain, residual, conditions, 2000, 160, 96, "Sobol"), [(0, 1), (0, 1)]


class Deadline(dde.callbacks.Callback):
    def __init__(self, moment):
        super().__init__()
        self.moment = moment

    def on_epoch_end(self):
        self.model.stop_training = time.monotonic() > self.moment


def main(name, seconds, seed, output, weight=None):
    dde.config.set_default_float("float64")
    dde.config.set_random_seed(int(seed))
    start = time.monotonic()
    data, ranges = {"helmholtz": helmholtz, "burgers": burgers, "klein-gordon": klein_gordon}[name]()
    model = dde.Model(data, dde.nn.FNN([2, 32, 32, 32, 1], "tanh", "Glorot normal"))
    weights = [1, *[float(weight or WEIGHTS[name])] * len(data.bcs)]
    model.compile("adam", lr=3e-3, loss_weights=weights)
    model.train(iterations=10**7, callbacks=[Deadline(start + ADAM_SHARE * float(seconds))])
    dde.optimizers.set_LBFGS_options(gtol=0, maxiter=10**7)
    # It looks at the clock only between calls, so they have to be short.
    dde.optimizers.LBFGS_options.update(iter_per_step=50, fun_per_step=100)
    model.compile("L-BFGS", loss_weights=weights)
    model.train(callbacks=[Deadline(start + float(seconds))])
    grid = np.meshgrid(*(np.linspace(low, high, 101) for low, high in ranges), indexing="ij")
    np.save(output, model.predict(np.stack(grid, axis=-1).reshape(-1, 2))[:, 0])


if __name__ == "__main__":
    main(*sys.argv[1:])
