"""NumPyro's NUTS on a job of posterior_jobs.py: python posterior_peer.py JOB FILE."""

import sys

import numpyro

numpyro.set_host_device_count(2)

import jax  # noqa: E402
import numpy as np  # noqa: E402
import polars as pl  # noqa: E402
from numpyro import distributions as dist  # noqa: E402
from numpyro.diagnostics import effective_sample_size  # noqa: E402
from numpyro.infer import MCMC, NUTS  # noqa: E402

job, path = sys.argv[1:]
table = pl.read_csv(path)
x, y = table.select(pl.col("^x.*$")).to_numpy(), table["y"].to_numpy()
spread = x.std(axis=0)
x = (x - x.mean(axis=0)) / spread
flat = dist.ImproperUniform(dist.constraints.real, (), ())


def model():
    prior = flat
    if job == "lasso":
        prior = dist.Laplace(0, numpyro.sample("scale", dist.Exponential(1 / y.std())))
    eta = numpyro.sample("a", flat) + x @ numpyro.sample("w", prior.expand([x.shape[1]]))
    if job == "groups":
        g = table["g"].to_numpy()
        effects = dist.Normal(0, numpyro.sample("sd", dist.Exponential(1)))
        eta += numpyro.sample("u", effects.expand([g.max() + 1]))[g]
    if job == "lasso":
        sigma = numpyro.sample("sigma", dist.Exponential(1 / y.std()))
        numpyro.sample("y", dist.Normal(eta, sigma), obs=y)
    else:
        numpyro.sample("y", dist.Bernoulli(logits=eta), obs=y)


mcmc = MCMC(NUTS(model), num_warmup=500, num_samples=1000, num_chains=2, progress_bar=False)
mcmc.run(jax.random.key(0))
draws = {k: np.asarray(v) for k, v in mcmc.get_samples(group_by_chain=True).items() if k != "u"}
size = min(np.min(effective_sample_size(each)) for each in draws.values())
print(size, *draws["w"].mean(axis=(0, 1)) / spread, sep=",")
