"""Kalman filters for coefficients that take a random walk, one filter for each speed of drift."""

import numpy as np

from driftbandit.kernel import lean_kernel
from driftbandit.kernel.numerics import copy_into
from driftbandit.kernel.state import PerArm, Scratch
from driftbandit.policies.contextual.algebra import diagonals, dot

_FAR = 8.0  # a change of coordinates past this size is not worth following


@lean_kernel
class Filters:
    """Coefficient 0 is the intercept. Covariances are in units of the noise's variance."""

    drifts: np.ndarray  # the variance that each speed adds to a typical forecast in a round
    prior: float  # the variance of a coefficient about which nothing is known
    intercept_drift: float  # as a share of the other coefficients'
    means: PerArm  # [model, speed, coefficient]
    covariances: PerArm
    gain: Scratch

    def observe(self, model: int, speed: int, x: np.ndarray, y: float) -> tuple[float, float]:
        """Learn y. Returns the error of the forecast, and the variance that was expected of it."""
        covariance, gain = self.covariances[model, speed], self.gain
        gain[:] = 0.0
        for i in range(len(x)):
            weight = x[i]
            if weight != 0.0:
                for j in range(len(x)):
                    gain[j] += weight * covariance[i, j]
        error, variance = y - dot(x, self.means[model, speed]), 1.0 + max(dot(x, gain), 0.0)
        self.correct(model, speed, error, variance)
        return error, variance

    def correct(self, model: int, speed: int, error: float, variance: float) -> None:
        mean, covariance = self.means[model, speed], self.covariances[model, speed]
        gain, precision = self.gain, 1.0 / variance
        for i in range(len(gain)):
            own = gain[i]
            if own == 0.0:  # as for a category that this arm has never met
                continue
            mean[i] += own * error * precision
            for j in range(len(gain)):
                covariance[i, j] -= own * gain[j] * precision  # in this order it stays symmetric

    def drift(self, level: float, energy: float) -> None:
        """Let a round pass, for features whose typical ‖x‖² is `energy`.

        What has grown too vague is drawn to `level`, or to a slope of 0.
        """
        for model in range(len(self.means)):
            for speed in range(len(self.drifts)):
                covariance, step = self.covariances[model, speed], self.drifts[speed] / energy
                for i in range(len(covariance)):
                    covariance[i, i] += step if i else step * self.intercept_drift
                    if covariance[i, i] > 2.0 * self.prior:
                        self.rein(model, speed, i, 0.0 if i else level)

    def rein(self, model: int, speed: int, i: int, target: float) -> None:
        """Observe one coefficient to be `target`, so vaguely that it has the prior's variance.

        Merely to stop the drift at a cap would freeze collinear features, which stay at the cap.
        """
        covariance = self.covariances[model, speed]
        copy_into(self.gain, covariance[i])
        variance = covariance[i, i] * covariance[i, i] / (covariance[i, i] - self.prior)
        self.correct(model, speed, target - self.means[model, speed, i], variance)

    def restart(self, speed: int, level: float) -> None:
        """Return one speed's filters to the prior, which forecasts `level` everywhere."""
        for model in range(len(self.means)):
            mean, covariance = self.means[model, speed], self.covariances[model, speed]
            for i in range(len(mean)):
                for j in range(len(mean)):
                    covariance[i, j] = 0.0
                mean[i], covariance[i, i] = 0.0 if i else level, self.prior

    def adopt(self, speed: int, source: int) -> None:
        """Make one speed's filters copies of another's."""
        for model in range(len(self.means)):
            copy_into(self.means[model, speed], self.means[model, source])
            copy_into(self.covariances[model, speed], self.covariances[model, source])

    def recast(self, i: int, shift: float, stretch: float) -> None:
        """Keep the same forecasts, now that feature i's old value is shift + stretch · new."""
        if not (abs(shift) < _FAR and 1.0 / _FAR < stretch < _FAR):
            self.forget(i)
            return
        for model in range(len(self.means)):
            for speed in range(len(self.drifts)):
                mean, covariance = self.means[model, speed], self.covariances[model, speed]
                mean[0] += shift * mean[i]
                mean[i] *= stretch
                for j in range(len(mean)):
                    covariance[0, j] += shift * covariance[i, j]
                    covariance[i, j] *= stretch
                for j in range(len(mean)):
                    covariance[j, 0] += shift * covariance[j, i]
                    covariance[j, i] *= stretch
                covariance[i, 0] = covariance[0, i]

    def forget(self, i: int) -> None:
        """Return one coefficient to the prior. The intercept may have stood in for it."""
        for model in range(len(self.means)):
            for speed in range(len(self.drifts)):
                covariance = self.covariances[model, speed]
                covariance[0, 0] += self.prior
                for j in range(len(covariance)):
                    covariance[i, j] = covariance[j, i] = 0.0
                self.means[model, speed, i], covariance[i, i] = 0.0, self.prior


def blank_filters(
    models: int, size: int, drifts: np.ndarray, prior: float, intercept_drift: float
) -> Filters:
    shape = models, len(drifts)
    arrays = np.zeros((*shape, size)), diagonals(shape, size, prior), np.zeros(size)
    return Filters(drifts, prior, intercept_drift, *arrays)
