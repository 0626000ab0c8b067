import numpy as np

import swarmlib as sw
from swarmlib import dace
from swarmlib.dace._noisy_tracks import designs, fit
from swarmlib.dace._noisy_tracks.segments import iterate_segments
from swarmlib.studies.tracking import BASIS, add_tracking_errors, simulate_pair_runs


def test_caches_and_batch_size_do_not_change_a_staged_fit(monkeypatch):
    rng = np.random.default_rng(0)
    rule = sw.models.ManyBody().placed(drive=dace.RandomForce(1))
    recordings = [
        add_tracking_errors(rule.simulate(8, 3, seed=rng), 0.002, 0.05, rng) for _ in "ab"
    ]
    history = dace.History(selfterm=1, selfterm_degree=(2, 0))
    basis = dace.Basis((3, 3), cutoff=5, maxl=0, maxm=1, history=history)
    monkeypatch.setattr(fit, "PILOT_SIZE", 300)  # one of the two recordings
    monkeypatch.setattr(designs, "BATCH_BYTES", 0)
    monkeypatch.setattr(designs, "MIN_BATCH_SAMPLES", 200)
    expected = dace.fit_tracks(basis, recordings)

    monkeypatch.setattr(designs, "MIN_BATCH_SAMPLES", 10_000)
    monkeypatch.setattr(fit, "MAX_CACHED_DESIGN_BYTES", 0)
    monkeypatch.setattr(fit, "MAX_CACHED_SAMPLES", 0)
    model = dace.fit_tracks(basis, recordings)

    np.testing.assert_allclose(model.coefficients, expected.coefficients, atol=1e-5)


def test_resampled_models_do_not_depend_on_batch_size(monkeypatch):
    run = sw.models.ManyBody().simulate(8, 4, seed=0, drive=dace.RandomForce(1))
    positions = np.random.default_rng(0).normal(run.positions, 0.002)
    positions[:40, 0] = np.nan  # so the first batch has only the later blocks
    recording = sw.Trajectory(positions, dt=run.dt)
    history = dace.History(selfterm=1, selfterm_degree=(2, 0))
    model = dace.fit_tracks(dace.Basis((2, 2), cutoff=5, history=history), recording)
    expected = dace.resample(model, recording, 3)

    monkeypatch.setattr(designs, "BATCH_BYTES", 0)
    monkeypatch.setattr(designs, "MIN_BATCH_SAMPLES", 30)
    for sample, expected_sample in zip(dace.resample(model, recording, 3), expected):
        np.testing.assert_allclose(sample.coefficients, expected_sample.coefficients, atol=1e-6)


def test_absent_agents_do_not_count_in_the_norm_of_a_constant_column():
    positions = np.random.default_rng(0).normal(size=(22, 2, 3))
    positions[11:, 0] = np.nan
    [segment] = iterate_segments([sw.Trajectory(positions)], 3, cutoff=1, lag_count=0)
    basis = dace.Basis((1,), cutoff=1, vscale=1, frame="vertical")
    model = dace.Model(basis, np.zeros(len(basis)))
    columns = np.arange(len(basis))
    targets = segment.get_sample_accelerations()

    [design] = designs.iterate_designs(model, columns, columns, segment, targets)

    constant_column = basis.parts[1][0]
    value = design.augmented_design[0, constant_column, 2]
    assert value > 0
    np.testing.assert_allclose(design.squared_norms[constant_column], (10 + 20) * value**2)


def test_prior_removes_dependence_on_own_velocity_only_if_the_rule_has_none():
    rng = np.random.default_rng(0)
    test_runs = simulate_pair_runs(2, rng)
    envs, _ = dace.trajectory_data(test_runs, BASIS.cutoff, times=range(0, 60, 2))
    coupled_share_by_bias = {}
    for bias in (0, 1):  # the bias weights a neighbour by its bearing from the heading
        rule = sw.models.ManyBody(bias=bias)
        runs = [rule.simulate(30, 3, seed=rng) for _ in range(2)]
        recordings = [add_tracking_errors(run, 0.002, 0, rng) for run in runs]
        basis = dace.Basis((4, 5), cutoff=5, maxl=0, maxm=1)
        model = dace.fit_tracks(basis, recordings, reflections=False)
        pair_terms = model.basis.evaluate(envs) * model.coefficients
        social_mask = basis.columns.body_order > 1
        coupled_mask = social_mask & [function.centre.degree > 0 for function in basis.functions]
        coupled_norm = np.linalg.norm(pair_terms[:, coupled_mask].sum(axis=1))
        social_norm = np.linalg.norm(pair_terms[:, social_mask].sum(axis=1))
        coupled_share_by_bias[bias] = coupled_norm / social_norm
    assert coupled_share_by_bias[0] < 0.005
    assert coupled_share_by_bias[1] > 0.1
