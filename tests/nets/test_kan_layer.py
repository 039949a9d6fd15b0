from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import BSpline
from scipy.optimize import rosen

from kanphys.nets import kan
from kanphys.nets.optimizers import LevenbergMarquardt, gram
from kanphys.nets.splines import basis


def uniform(*shape, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).uniform(-1, 1, shape))


def small_kan(x):
    first = kan.layer_through(x, torch.sin(x[..., None] * uniform(2, 3, seed=1)), 4, 3)
    hidden = kan.activations((first,), x)[-1]
    return first, kan.layer_through(hidden, hidden[..., None] ** 2 + hidden[..., None], 4, 3)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(order=st.integers(3, 10), intervals=st.integers(1, 12))
def test_basis_and_derivatives_match_scipy(order, intervals):
    position = np.linspace(0.001, 0.999, 38)
    knots = np.arange(-order, intervals + order + 1) / intervals
    reference = BSpline(knots, np.eye(intervals + order), order)
    ours = basis(torch.from_numpy(position), intervals, order, derivatives=2)
    for derivative in range(3):
        np.testing.assert_allclose(ours[derivative], reference(position, derivative), atol=1e-10)


def test_derivatives_match_autograd_with_a_pruned_edge_and_beyond_the_grid():
    x = uniform(30, 2)
    first, second = small_kan(x)
    network = (
        replace(first, mask=torch.tensor([[1.0, 0, 1], [1, 1, 1]]).double()),
        second,
    )
    _, by_weights, by_inputs = kan.linearize(network, 1.5 * x)
    expected = torch.autograd.functional.jacobian(
        lambda w, x: kan.activations(kan.with_weights(network, w), x)[-1][:, 0],
        (kan.weights_of(network), 1.5 * x),
    )
    torch.testing.assert_close(by_weights, expected[0])
    torch.testing.assert_close(by_inputs, expected[1].sum(1))


def test_a_finer_grid_keeps_the_function():
    x = uniform(200, 2)
    network = small_kan(x)
    finer = kan.regrid(network, x, 8)
    assert finer[0].intervals == 8
    before, after = kan.activations(network, x)[-1], kan.activations(finer, x)[-1]
    torch.testing.assert_close(before, after, atol=1e-5, rtol=0)


@pytest.mark.parametrize("geodesic", [False, True])
def test_levenberg_marquardt_finds_the_rosenbrock_minimum(geodesic):
    def residuals(w):
        return torch.stack([10 * (w[1] - w[0] ** 2), 1 - w[0]])

    def linearize(w):
        return residuals(w), torch.autograd.functional.jacobian(residuals, w)

    start = torch.tensor([-1.2, 1.0], dtype=torch.float64)
    optimiser = LevenbergMarquardt(residuals, linearize, start, geodesic=geodesic)
    for _ in range(60):
        optimiser.step()
    assert rosen(optimiser.weights.numpy()) < 1e-20


def test_blocked_gram_matches_the_plain_product():
    matrix = uniform(20, 500)
    torch.testing.assert_close(gram(matrix).tril(), (matrix.T @ matrix).tril())


def test_arrays_and_tensors_give_the_same_network():
    x = uniform(50, 2)
    edges = torch.sin(x[..., None] * uniform(2, 1, seed=1))
    on_tensors = kan.linearize((kan.layer_through(x, edges, 4, 3),), 1.2 * x)
    on_arrays = kan.linearize((kan.layer_through(x.numpy(), edges.numpy(), 4, 3),), 1.2 * x.numpy())
    for tensor, array in zip(on_tensors, on_arrays, strict=True):
        np.testing.assert_allclose(array, tensor, atol=1e-9)
