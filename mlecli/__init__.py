"""Maximum-likelihood and MAP estimation: a noise model is a loss, a prior is a regulariser."""

__version__ = "0.1.0"
