"""The KAN of Chen et al.: pykan's [n, 20, 1] with 10 intervals of order 10, trained by torch's L-BFGS."""

import math
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from kanphys.arrays import Array
from kanphys.nets.device import device_named
from kanphys.nets.pykan import contained
from kanphys.predictor.learners import Rows, Settings, Standardizer, stop_early

HIDDEN, GRID, ORDER = 20, 10, 10
STEPS = 100
PATIENCE = 3
# Steps times rows, unless the steps or a time limit are given. It takes a minute or two of one core.
WORK = 40_000
# A gradient on all rows at once would keep gigabytes of B-splines.
BLOCK_ROWS = 500


class _OutOfTime(Exception):
    """The only way out of a step of L-BFGS, which may take minutes."""


class Pykan:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.device = settings, device_named(settings.device)
        self.network: Any = None
        with contained():  # The first entry imports pykan and torch's compiler, which is no part of the training time.
            pass

    def learn(self, rows: Rows) -> bool:
        with contained(torch.float32) as kan:
            if self.network is None:
                self.inputs, self.target = Standardizer.of(rows.inputs), Standardizer.of(rows.target)
                widths, seed = [rows.inputs.shape[1], HIDDEN, 1], self.settings.seed % 2**32
                self.network = kan.KAN(widths, GRID, ORDER, seed=seed, auto_save=False).speed().to(self.device)
            return self._train(*rows.for_early_stopping(self.settings.seed))

    def predict(self, inputs: Array) -> Array:
        with torch.no_grad():
            output = torch.cat([self.network(block) for block in self._blocks(self.inputs.transform(inputs))])
        return self.target.inverse_transform(output[:, 0].cpu().numpy().astype(float))

    def _train(self, fitted: Rows, validation: Rows) -> bool:
        seconds = self.settings.seconds
        clock = self.settings.clock.within(seconds)
        optimizer = torch.optim.LBFGS(self.network.parameters())
        inputs, target = self.inputs.transform(fitted.inputs), self.target.transform(fitted.target)
        blocks = list(zip(self._blocks(inputs), self._blocks(target), strict=True))

        def loss() -> float:
            optimizer.zero_grad()
            total = 0.0
            for block, measured in blocks:
                if clock.stopped():
                    raise _OutOfTime
                part = (self.network(block)[:, 0] - measured).square().sum() / len(fitted)
                part.backward()
                total += part.item()
            return total

        def step() -> bool:
            with suppress(_OutOfTime):
                optimizer.step(loss)
            return not clock.stopped()

        def error() -> float:
            return float(np.mean((self.predict(validation.inputs) - validation.target) ** 2))

        steps = self.settings.steps or (min(max(WORK // len(fitted), 1), STEPS) if seconds == math.inf else STEPS)
        best, settled = stop_early(step, error, self.network.state_dict(), steps, PATIENCE)
        self.network.load_state_dict(best)
        return settled or (steps >= STEPS and not clock.stopped())

    def _blocks(self, values: Array) -> tuple[torch.Tensor, ...]:
        return torch.tensor(values, dtype=torch.float32, device=self.device).split(BLOCK_ROWS)
