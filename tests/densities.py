"""The likelihoods with a shape, written out again from SciPy's distributions."""

import numpy as np
from scipy import special, stats

LINKS = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}


def tweedie(y, mu, dispersion, power):
    """A poisson number of gamma amounts, summed term by term."""
    rate, shape = mu ** (2 - power) / (dispersion * (2 - power)), (2 - power) / (power - 1)
    middle = np.rint(y ** (2 - power) / (dispersion * (2 - power)))
    width = int(12 * np.sqrt(middle.max()) + 40)
    counts = np.maximum(middle - width, 1) + np.arange(2 * width)[:, None]
    terms = stats.poisson.logpmf(counts, rate)
    terms += stats.gamma.logpdf(np.where(y > 0, y, 1), counts * shape, scale=mu / (rate * shape))
    return np.where(y > 0, special.logsumexp(terms, axis=0), -rate)


def ordinal(y, eta, cuts, link):
    ends, law = np.r_[-np.inf, cuts, np.inf], LINKS[link]
    low, high = ends[y] - eta, ends[y + 1] - eta
    with np.errstate(all="ignore"):
        below = law.logcdf(high) + np.log(-np.expm1(law.logcdf(low) - law.logcdf(high)))
        above = law.logsf(low) + np.log(-np.expm1(law.logsf(high) - law.logsf(low)))
    return np.where(low + high < 0, below, above)


def log_density(noise, y, eta, parameters, link="logit", trials=1):
    """`parameters` are as in the JSON, where a shape at infinity is None."""
    if noise == "ordinal":
        labels = np.unique(y, return_inverse=True)[1]
        return ordinal(labels, eta, list(parameters["cuts"].values()), link)
    if noise in ("bernoulli", "binomial"):
        ways = np.log(special.comb(trials, y))
        good, bad = LINKS[link].logcdf(eta), LINKS[link].logsf(eta)
        return ways + y * np.where(y > 0, good, 0) + (trials - y) * np.where(y < trials, bad, 0)
    if noise == "student":
        return stats.t.logpdf(y, parameters["df"] or np.inf, eta, parameters["sigma"])
    mu = np.exp(eta)
    if noise == "lognormal":
        return stats.lognorm.logpdf(y, parameters["sigma"], scale=mu)
    if noise == "gamma":
        return stats.gamma.logpdf(y, parameters["shape"], scale=mu / parameters["shape"])
    if noise == "tweedie":
        return tweedie(y, mu, parameters["dispersion"], parameters["power"])
    if (theta := parameters["theta"]) is None:
        return stats.poisson.logpmf(y, mu)
    ways = special.gammaln(y + theta) - special.gammaln(theta) - special.gammaln(y + 1)
    return ways + y * (eta - np.log(theta + mu)) - theta * np.log1p(mu / theta)


def loss_factor(noise, parameters):
    """c, which turns negative log-likelihood into loss."""
    if noise == "lognormal":
        return 2 * parameters["sigma"] ** 2
    return 1 / parameters["shape"] if noise == "gamma" else parameters.get("dispersion", 1.0)
