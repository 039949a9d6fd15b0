from dataclasses import replace

import pytest
import torch

from kanphys.nets.jets import Streams
from kanphys.nets.pkan import Architecture, Pass, initial_weights, jacobian, reading

STREAMS = Streams(2, ((0, 0), (0, 1), (1, 1)))
PARTS = [("gru", "kan"), ("mlp", "gru"), ("kan", "mlp"), ("none", "kan")]
POINTS = torch.tensor([[0.3, -0.7], [-0.2, 0.1], [0.9, 0.5]], dtype=torch.float64)


def network(encoder, decoder):
    design = Architecture(encoder, decoder, layers=2, width=4, hidden=3, intervals=3, order=5)
    return design, initial_weights(design, 2, torch.Generator().manual_seed(0))


def flat(matrices):
    return torch.cat([matrix.flatten() for matrix in matrices])


def jet_of(points):
    jet = torch.zeros(6, len(points), 2, dtype=torch.float64)
    jet[0], jet[1, :, 0], jet[2, :, 1] = points, 1, 1
    return jet


def output(design, weights, points=POINTS):
    return Pass(design, STREAMS, reading(weights)).run(jet_of(points))


@pytest.mark.parametrize("parts", PARTS)
def test_carried_derivatives_match_finite_differences(parts):
    design, matrices = network(*parts)
    step = 1e-6 * torch.eye(2, dtype=torch.float64)
    jet = output(design, flat(matrices))
    dx, dy = (
        (output(design, flat(matrices), POINTS + h) - output(design, flat(matrices), POINTS - h)) / 2e-6 for h in step
    )
    torch.testing.assert_close(jet[1:], torch.stack([dx[0], dy[0], dx[1], dy[1], dy[2]]), atol=1e-7, rtol=1e-6)


@pytest.mark.parametrize("parts", PARTS)
def test_the_one_pass_jacobian_matches_finite_differences(parts):
    design, matrices = network(*parts)
    weights = flat(matrices).requires_grad_()

    def residual(jet):
        return jet[2] + jet[0] * jet[1] - jet[3] + jet[4] ** 2 + jet[5]

    run = Pass(design, STREAMS, reading(weights))
    unused = torch.zeros(3, 0, dtype=torch.float64, requires_grad=True)
    matrix = jacobian(residual(run.run(jet_of(POINTS))), run.taps, unused)
    for direction in torch.randn(3, len(weights), dtype=torch.float64, generator=torch.Generator().manual_seed(1)):
        ahead, behind = (residual(output(design, weights + sign * 1e-6 * direction)) for sign in (1, -1))
        torch.testing.assert_close(matrix @ direction, (ahead - behind) / 2e-6, atol=1e-6, rtol=1e-6)


@pytest.mark.parametrize("parts", PARTS)
def test_widening_keeps_the_function(parts):
    design, matrices = network(*parts)
    wider = replace(design, width=6, hidden=5)
    grown = flat(initial_weights(wider, 2, torch.Generator().manual_seed(1), matrices))
    assert len(grown) > len(flat(matrices))
    torch.testing.assert_close(output(wider, grown), output(design, flat(matrices)))


def test_a_point_does_not_depend_on_its_batch():
    design, matrices = network("gru", "gru")
    torch.testing.assert_close(output(design, flat(matrices), POINTS[2:]), output(design, flat(matrices))[:, 2:])
