"""The networks neither depend on torch's global state nor change it."""

from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

import swarmlib as sw
from swarmlib.learn import Detector
from swarmlib.studies._message_network import train_message_network
from swarmlib.studies._sick_fish.dense_networks import train_dense_networks


@contextmanager
def use_float64():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


def get_torch_state():
    return (
        torch.get_rng_state().numpy().tobytes(),
        torch.get_default_dtype(),
        torch.get_default_device(),
        torch.get_num_threads(),
        torch.is_grad_enabled(),
        torch.is_inference_mode_enabled(),
        torch.is_autocast_enabled("cpu"),
    )


def run_detector(rng, directory):
    runs = [sw.Trajectory(rng.normal(size=(20, 6, 2)).cumsum(axis=0)) for _ in range(4)]
    Detector().fit(runs, [0, 1, 0, 1]).save(directory / "detector.npz")
    return Detector.load(directory / "detector.npz").decision_function(runs)


def run_dense_networks(rng, directory):
    inputs = rng.random((2, 20, 4))
    return train_dense_networks(inputs, inputs[..., 0], inputs, (4, 3, 1), epochs=3, seed=0)


def run_message_network(rng, directory):
    envs = sw.dace.environments(*rng.normal(size=(2, 20, 2)), cutoff=5)
    return train_message_network(envs, rng.normal(size=(20, 2)), 30, rng)(envs)


@pytest.mark.parametrize("run_network", [run_detector, run_dense_networks, run_message_network])
def test_result_is_independent_of_torch_state(run_network, monkeypatch, tmp_path):
    monkeypatch.setattr("swarmlib.learn._detection.set_network.TRAINING_STEPS", 10)
    expected = run_network(np.random.default_rng(0), tmp_path)
    for make_context in (
        torch.no_grad,
        torch.inference_mode,
        use_float64,
        partial(torch.autocast, "cpu"),
        partial(torch.device, "meta"),
    ):
        with make_context():
            state = get_torch_state()
            assert_array_equal(run_network(np.random.default_rng(0), tmp_path), expected)
            assert get_torch_state() == state
