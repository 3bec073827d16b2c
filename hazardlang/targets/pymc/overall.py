"""The second funnel of a hierarchy: the more that a few groups differ, the less is known of their mean."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hazardlang.arrays import Floats, Ints
from hazardlang.kernel.kernel import Kernel
from hazardlang.targets.pymc.density import Density
from hazardlang.targets.pymc.layers import Backward, Layer, Slopes, Standardised

_MANY_GROUPS = 30  # with more, their spread is known too well to make a funnel


@dataclass(frozen=True)
class Overall:
    """Stretches one parameter, such as an intercept, about its regression on the others at `head`.

    Relative to that at the mode, its precision is `base + shares @ (1 / (1 + precision * variance))`.
    """

    positions: Ints
    head: Ints
    origin: Floats
    residual: Floats
    variance: Kernel
    precision: Floats
    shares: Floats
    base: float

    def forward(self, point: Floats) -> tuple[float, Backward]:
        prior, position = self.variance.at(point, 1), self.positions[0]
        shrink = 1 / (1 + self.precision * prior.value)
        stretch = (self.base + self.shares @ shrink) ** -0.5
        residual = self.residual @ (point[self.head] - self.origin)
        point[position] += (stretch - 1) * residual

        def backward(gradient: Floats) -> None:
            by_value = gradient[position]
            gradient[self.head] += by_value * (stretch - 1) * self.residual
            by_log_stretch = by_value * residual * stretch + 1
            prior.add_gradient(
                gradient, 0.5 * by_log_stretch * stretch**2 * self.shares * self.precision * shrink**2
            )

        return float(np.log(stretch)), backward

    def refit(self, slopes: Slopes, point: Floats, head: Ints, units: Floats) -> Overall:
        return self


def loosen(density: Density, head: Ints) -> list[Layer]:
    """The layers of a density that is whitened at its mode, with an Overall before each that needs one."""
    layers: list[Layer] = []
    for layer in density.layers:
        if isinstance(layer, Standardised) and len(layer.positions) < _MANY_GROUPS and len(head):
            layers += _overall(density, layer, head)
        layers.append(layer)
    return layers


def _overall(density: Density, layer: Standardised, head: Ints) -> list[Overall]:
    data, point = layer.evidence, density.free(np.zeros(density.size))
    if data.cross is None or data.cross.shape[1] < len(head):
        return []
    by_centre = np.zeros((len(layer.positions), len(point)))
    by_centre[:, layer.centre.positions] = layer.centre.at(point, 1).jacobian().T
    coupling = data.cross - np.reshape(data.own, (-1, 1)) * by_centre[:, head]
    # What each group would tell of each parameter if the groups did not differ at all.
    precision = np.broadcast_to(data.precision, len(coupling))
    told = np.where(precision[:, None] > 0, coupling**2 / precision[:, None], 0)
    spread = density.spread[: len(head)]
    scale = np.linalg.norm(spread, axis=1)
    joint = np.linalg.pinv(spread @ spread.T / scale / scale[:, None]) / scale / scale[:, None]
    shares = told / joint.diagonal()
    at_mode = 1 / (1 + precision * layer.variance.values(point)) @ shares
    at_mode[np.isin(head, layer.variance.positions)] = 0
    k = int(np.argmax(at_mode))
    if not at_mode[k] > 0.5:
        return []
    share = min(at_mode[k], 0.99)
    residual, own = joint[k] / joint[k, k], shares[:, k] * share / at_mode[k]
    return [
        Overall(head[[k]], head, density.origin[head], residual, layer.variance, precision, own, 1 - share)
    ]
