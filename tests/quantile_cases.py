"""Few rows with many ties, under laplace noise, and a check that uses none of mlecli's algebra."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import lsq_linear

import mlecli


@dataclass
class TiedCase:
    frame: pd.DataFrame
    options: dict
    x: np.ndarray
    """The design, written out."""
    units: np.ndarray
    """What the prior multiplies each weight by."""

    @classmethod
    def drawn(cls, seed, rows=None):
        random = np.random.default_rng(seed)

        def pick(*choices):
            return choices[random.integers(len(choices))]

        n, columns, top = pick(4, 6, 9, 14, 25, 60, 150), pick(1, 2, 3, 6, 12), pick(1, 1, 2, 5)
        n = rows or n
        z = random.integers(0, top + 1, (n, columns)) + pick(0, 0, 0, 1) * random.random((n, 1))
        z[:2, 0] = 0, 1
        z = z[:, z.std(axis=0) > 0]
        signal = pick(0, 0, 1) * z @ random.integers(-1, 2, z.shape[1])
        noise = random.integers(-2, 3, n) * (random.random(n) < pick(0.05, 0.2, 0.5, 1))
        noise[random.integers(n)] = pick(1, 1, 1, 1, 10**5)
        offset = pick(0, 0, 0, 1, 0.1) * random.integers(0, 3, n)
        unit = pick(1, 1, 1, 0.1, 1e-4, 1e4)
        y = unit * (np.rint(signal) + noise + pick(0, 0, 3, 1000))
        weight = random.integers(1, pick(2, 2, 5, 1000), n)
        frame = pd.DataFrame(z).add_prefix("x")
        prior, intercept = pick("none", "gaussian", "laplace", "elastic-net"), pick(1, 1, 1, 0)
        options = {"prior": prior, "intercept": bool(intercept), "quantile": pick(*QUANTILES)}
        x = np.c_[np.ones((n, intercept)), z]
        units = np.sqrt(np.average((x - np.average(x, 0, weight)) ** 2, 0, weight))
        level = random.integers(0, pick(1, 1, 4, 12), n)
        if len(levels := np.unique(level)) > 2:
            frame["g"] = [f"l{each:02}" for each in level]
            levels = levels[int(prior == "none" and intercept) :]
            x, units = np.c_[x, level[:, None] == levels], np.r_[units, np.ones(len(levels))]
        options |= {"features": list(frame), "weights": "w", "weights_are": "counts"}
        options |= {"offset": "o"} if offset.any() else {}
        if prior != "none":
            strength = {"lambda_": float(10.0 ** random.integers(-8, 8))}
            scale = {"prior_scale": pick(0.1, 3.0) * unit} if prior != "elastic-net" else strength
            options |= pick(
                *[strength] * 12, {"lambda_": 2.0}, {"lambda_": 1.0}, scale, {"folds": 3}
            )
        return cls(frame.assign(w=weight, o=unit * offset, y=y), options, x, units)

    def check(self):
        """The fit meets the conditions for an optimum, or its refusal is due."""
        x, weight = self.x, self.frame["w"].to_numpy(float)
        y = (self.frame["y"] - self.frame["o"]).to_numpy(float)
        try:
            model = mlecli.fit(self.frame, target="y", noise="laplace", **self.options)
        except mlecli.MlecliError as refusal:
            if "no joint maximum" in str(refusal):
                assert np.abs(y - x @ np.linalg.lstsq(x, y)[0]).max() <= 1e-9 * np.abs(y).max()
            else:
                assert "would be fitted exactly" in str(refusal), str(refusal)
                assert np.linalg.matrix_rank(x) >= weight.sum()
            return
        beta = np.nan_to_num(model.coefficients["estimate"].to_numpy())
        l1, l2 = self._penalty(model, weight)
        tilt, residual = 2 * self.options["quantile"] - 1, y - x @ beta
        size = np.abs(y).max() + np.abs(beta).max()
        loss = weight @ (np.abs(residual) + tilt * residual)
        assert abs(loss - model.loss) <= 1e-9 * size * weight.sum()
        # At an optimum, the rows on the fit and the weights at 0 can balance every other slope.
        touching, scale = np.abs(residual) <= 1e-7 * size, np.abs(x).T @ weight + 1e-9
        pull = x.T @ (weight * (np.sign(residual) * ~touching + tilt))
        fixed = 2 * l2 * beta + l1 * np.sign(beta) - pull
        loose = np.c_[(x.T * weight)[:, touching], np.diag(np.minimum(l1, 2 * scale) * (beta == 0))]
        # What a ridge's slope is off by costs only its square.
        scale = np.maximum(scale, 1e5 * np.sqrt(4 * l2 * 1e-9 * (loss + 1e-6 * size)))
        found = lsq_linear(loose / scale[:, None], fixed / scale, (-1, 1), "bvls", 1e-14)
        assert np.abs(found.fun).max() < 1e-5, f"slope {np.abs(found.fun).max():.1e}"

    def _penalty(self, model, weight):
        if model.prior is None:
            return 0 * self.units, 0 * self.units
        y = self.frame["y"]
        spread = np.sqrt(np.average((y - np.average(y, None, weight)) ** 2, None, weight)) or 1.0
        shares = {"laplace": (1, 0), "gaussian": (0, 1), "elastic-net": (0.5, 0.5 / spread)}
        l1, l2 = shares[self.options["prior"]]
        return model.prior.strength * l1 * self.units, model.prior.strength * l2 * self.units**2


QUANTILES = (0.5, 0.5, 0.5, 0.25, 0.9, 0.02, 0.999)
