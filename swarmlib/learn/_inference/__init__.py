"""Estimates of a model's parameters, by approximate Bayesian computation."""
