"""The elastic net: a lasso's penalty and a ridge's together, a sum|w| + (1 - a) sum w^2 / u.

Dividing by u, the natural unit of a weight, makes the mix the same in any unit of the target.
"""

import math
from dataclasses import dataclass

from mlecli.errors import BadInput
from mlecli.priors.prior import Prior


@dataclass(frozen=True)
class ElasticNet(Prior):
    l1_share: float = 0.5

    name = "elastic-net"
    penalty_name = "L1 + L2"
    nickname = "lasso + ridge"
    density = "exp(-(a |w| + (1 - a) w^2 / u) / d) / Z, with a the L1 share"
    constant = "-k log Z"
    penalty = "a sum |w| + (1 - a) sum w^2 / u"
    divisor = "d"

    @property
    def weights(self) -> tuple[float, float]:
        return self.l1_share, (1 - self.l1_share) / (self.unit or 1.0)

    def rate(self, scale: float) -> float:
        raise BadInput(
            "An elastic net has no single scale, so --prior-scale does not suit it.",
            "Give --lambda, or leave the strength to cross-validation.",
        )

    def scale(self, rate: float) -> float | None:
        return None

    def log_normaliser(self, rate: float) -> float:
        from scipy.special import erfcx

        l1, l2 = (rate * weight for weight in self.weights)
        if not l2:
            return math.log(l1 / 2)
        return -math.log(math.sqrt(math.pi / l2) * erfcx(l1 / (2 * math.sqrt(l2))))
