"""Gaussian mixtures: p(x) = sum over k of weight[k] * Normal(x; mean[k], covariance[k])."""
