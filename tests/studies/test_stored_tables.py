"""Each stored table has the columns and row labels that its study produces today, and a test."""

import ast
import sys
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

import swarmlib as sw
from swarmlib import studies
from swarmlib.studies import __main__ as command
from swarmlib.studies import _aphid_models, grid
from swarmlib.studies._dace import body_orders, random_propulsion, synthetic
from swarmlib.studies._school_measures import ETROPLUS_TRIALS
from swarmlib.studies._sick_fish import detection

RESULTS_DIRECTORY = Path(__file__).parents[2] / "swarmlib" / "studies" / "results"

#: Numeric columns that identify a row. So does every column of text or of booleans.
NUMERIC_LABELS = {"share", "severity", "looks", "noise", "missing", "dims", "order"}


def replicate_runs(function, parameters, repeats=1, *, case_count=1, **options):
    """Mock `sweep`: run the first `case_count` cases once each, and repeat the results."""
    results = sw.sweep(function, parameters[:case_count], n_jobs=1)
    indices = np.minimum(np.arange(len(parameters)), case_count - 1).repeat(repeats)
    return {name: values[indices] for name, values in results.items()}


def simulate_school_recordings():
    """Return arguments of `school_measures`: one small flock under each stored recording's name."""
    flock = sw.Trajectory(np.random.default_rng(0).normal(size=(30, 8, 2)).cumsum(axis=0))
    drive_names = studies.load_stored("school_measures").query("dataset == 'sheep'").recording
    return {
        "etroplus": dict.fromkeys(ETROPLUS_TRIALS, flock),
        "shiners": flock,
        "sheep": dict.fromkeys(drive_names, flock),
    }


def simulate_etroplus_trials():
    """Return arguments of `tracked_etroplus`: two random walks of 25 fish, and a small basis."""
    walks = np.random.default_rng(0).normal(scale=5, size=(2, 70, 25, 2)).cumsum(axis=1)
    schools = {(25, trial): sw.Trajectory(walk, dt=1) for trial, walk in enumerate(walks)}
    protocol = replace(studies.ZEBRAFISH, maxdeg=(2, 2, 1), selfterm_degree=(2, 0), step_frames=1)
    return {"etroplus": schools, "protocol": protocol}


def replicate_first_result(function):
    """Mock `function`: call it once, and repeat the result."""
    results = []

    def get_result(*arguments, **options):
        if not results:
            results.append(function(*arguments, **options))
        return results[0]

    return get_result


def simulate_school_trials():
    """Return one random walk, in pixels, under the key of each stored Etroplus trial."""
    positions = np.random.default_rng(0).normal(0, 3, (120, 8, 2)).cumsum(axis=0)
    return dict.fromkeys(ETROPLUS_TRIALS, sw.Trajectory(positions))


#: For each function: small arguments, and the number of cases to run before results are repeated.
#: With None, every run is real.
SMALL_SETTINGS = {
    studies.recovery: ({"size": 5, "duration": 5}, None),
    studies.robustness: ({"size": 5}, None),
    studies.compare_vectorisations: ({"size": 5, "duration": 5}, None),
    studies.calibration: ({"size": 400}, None),
    studies.noise_clustering: ({"size": 2}, None),
    studies.aphid_choice: ({"size": 20}, 1),
    studies.aphid_errors: ({"size": 1, "frames": 100, "runs": 20}, 1),
    studies.published_detector: ({"size": 10, "epochs": 1}, 2),
    studies.detection: ({"size": 2}, 6),
    studies.detection_map: ({"size": 2}, 2),
    studies.alarm: ({"size": 19}, 2),
    studies.school_measures: (simulate_school_recordings(), None),
    studies.school_groups: (
        {name: simulate_school_recordings()[name] for name in ("etroplus", "shiners")},
        None,
    ),
    studies.tracked_etroplus: (simulate_etroplus_trials(), None),
    studies.school_rules: (
        {"etroplus": simulate_school_trials(), "effort": 0, "block_frames": 60},
        None,
    ),
    studies.rule_recovery: ({"size": 1, "runs": 1}, 1),
    studies.zone_recovery: ({"size": 1, "runs": 1, "max_zones": 1}, 1),
    studies.chirality: ({"size": 1, "runs": 1}, 1),
    studies.data_efficiency: ({"size": 1, "runs": (1,), "steps": 30}, 1),
    studies.random_propulsion: ({"size": 1, "runs": 1}, 1),
    studies.tracking_errors: ({"size": 1}, 1),
    studies.wall_followers: ({"size": 1}, 1),
    studies.band_coverage: ({"size": 1}, 1),
    studies.null_errors: ({"size": 1}, 1),
}


@cache
def compute_small_table(name, seed=0):
    study = command.STUDIES[name]
    arguments, case_count = SMALL_SETTINGS[study.func]
    with pytest.MonkeyPatch.context() as monkeypatch:
        if case_count:
            for module in (synthetic, sys.modules[study.func.__module__]):
                mock_sweep = partial(replicate_runs, case_count=case_count)
                monkeypatch.setattr(module, "sweep", mock_sweep, raising=False)
        if study.func is studies.school_rules:
            for module, attribute in [(sw.dace, "learn_rule"), (sw.learn, "assess_fidelity")]:
                mock_function = replicate_first_result(getattr(module, attribute))
                monkeypatch.setattr(module, attribute, mock_function)
            for constant in ("PAIR_DEGREE", "TRIPLET_DEGREE", "WALL_DEGREE", "SEGMENT_COUNT"):
                monkeypatch.setattr(f"swarmlib.studies._school_rules.body_orders.{constant}", 2)
        degrees = [(2, 2), (2, 2, 1), (2, 2, 1, 1)]
        monkeypatch.setattr(synthetic, "MAX_DEGREES", {2: degrees, 3: degrees})
        monkeypatch.setattr(body_orders, "ROLLOUT_STEPS", 5)
        monkeypatch.setattr(random_propulsion, "LAG_COUNT", 1)
        frame_counts = (100,) * len(_aphid_models.FRAME_COUNTS)
        monkeypatch.setattr(_aphid_models, "FRAME_COUNTS", frame_counts)
        monkeypatch.setattr(grid, "AGENT_COUNT", 40)
        monkeypatch.setattr(detection, "WINDOW_STEPS", 30)
        monkeypatch.setattr("swarmlib.learn._detection.set_network.TRAINING_STEPS", 5)
        return study(**arguments, seed=seed, n_jobs=1)


def get_row_labels(table):
    """Return the distinct labels, in order. A study's size only repeats them."""
    if "question" in table:  # coverage has no row if every swarm of a kind was flagged
        table = table[(table.question == "flagged") | (table.swarms == "held out")]
    if "published" in table:  # short runs have fewer than 87 values of the order parameters
        table = table[~(table.features.str.startswith("all four") & (table.method == "PCA 87"))]
    columns = [name for name in table if name in NUMERIC_LABELS or table[name].dtype.kind in "Ob"]
    return table[columns].drop_duplicates().to_dict("records")


@pytest.mark.parametrize("name", command.STUDIES)
def test_stored_table_has_the_columns_and_labels_of_its_study(name):
    stored_table = studies.load(RESULTS_DIRECTORY / f"{name}.json")
    # A different step changes only numbers, and would double the cost.
    current_table = compute_small_table("recovery" if name == "recovery_half_step" else name)
    assert list(stored_table) == list(current_table)
    assert get_row_labels(stored_table) == get_row_labels(current_table)
    for keyword, value in command.STUDIES[name].keywords.items():
        assert np.array_equal(stored_table.attrs[keyword], value)


def test_every_stored_table_has_a_study():
    assert {path.stem for path in RESULTS_DIRECTORY.glob("*.json")} == set(command.STUDIES)


def list_called_names(test):
    """Yield the name of each function that `test` calls, or of the study of its small table."""
    for call in (node for node in ast.walk(test) if isinstance(node, ast.Call)):
        name = ast.unparse(call.func).rpartition(".")[2]
        yield getattr(call.args[0], "value", None) if name == "compute_small_table" else name


def test_every_study_has_a_test_of_its_results():
    tested_names = set()
    for path in Path(__file__).parent.glob("test_*.py"):
        for node in ast.parse(path.read_bytes()).body:
            is_test = isinstance(node, ast.FunctionDef) and node.name.startswith("test_")
            if is_test and any(isinstance(child, ast.Assert) for child in ast.walk(node)):
                tested_names.update(list_called_names(node))
    tested_names |= {
        command.STUDIES[name].func.__name__ for name in tested_names & {*command.STUDIES}
    }
    assert {study.func.__name__ for study in command.STUDIES.values()} - tested_names == set()


def test_command_saves_a_table_with_its_settings(tmp_path):
    def run_study(size, seed, folder):
        return compute_small_table("chirality").assign(size=size, seed=seed)

    arguments = ["studies", str(tmp_path), "example", "--seed", "3"]
    with (
        patch.dict(command.STUDIES, example=partial(run_study, size=7)),
        patch.object(sys, "argv", arguments),
    ):
        command.main()
    table = studies.load(tmp_path / "example.json")
    assert (table.attrs["size"], table.attrs["seed"]) == (7, 3)
    assert table[["size", "seed"]].drop_duplicates().to_numpy().tolist() == [[7, 3]]


def test_zone_recovery_uses_the_splits_of_rule_recovery():
    for load_table in (compute_small_table, studies.load_stored):
        plain_errors = load_table("zone_recovery").query("method == 'fit'").force
        expected_errors = load_table("rule_recovery").query("order == 2 and pure").force
        assert np.allclose(plain_errors, expected_errors, atol=1e-6)
    assert compute_small_table("zone_recovery").query("method == 'fit'").zones.max() == 0


def test_crockers_recover_the_parameters():
    table = compute_small_table("recovery").query("label == 'parameters' and method == 'SVM'")
    accuracy = table.set_index("features").percent
    assert accuracy["delayed b0 and b1"] > 75  # 89 and 94 for two seeds, and 24 and 28 for P
    assert accuracy["delayed b0 and b1"] > accuracy["P"] + 40


def test_each_vectorisation_recovers_the_parameters():
    table = compute_small_table("vectorisations").query("subset == 'degrees 0 and 1'")
    assert table.runs.tolist() == [125] * 6  # without the runs that set the grids
    assert table.query("axis == 'logarithmic'").percent.min() > 30  # chance gives 4


def test_crockers_classify_runs_without_identities():
    table = compute_small_table("robustness").query("training == 'alike'")
    accuracy = table.pivot(index="condition", columns="features", values="percent")
    assert accuracy.crocker["clean"] > 72  # 88 and 89 for two seeds
    assert accuracy.crocker["no identities"] > 68  # 84 and 85


def test_intervals_cover_the_parameters_and_a_wrong_model_is_flagged():
    percent = compute_small_table("calibration").set_index(["swarms", "question"]).percent
    # For two seeds, 90% to 93% of 200 were covered and 0.5% to 1.5% flagged, with standard errors
    # of 2 and 0.7 points. Of 20 flocks, 65% and 80% were flagged, with an error of 10 points.
    assert percent["held out"][["C covered", "ell covered"]].between(78, 99).all()
    assert percent["held out", "flagged"] < 7
    assert percent["Vicsek flocks", "flagged"] > 30


def test_clustering_separates_noise_levels():
    table = compute_small_table("noise_clustering")
    accuracy = table.query("experiment == '1: five far apart'").set_index("features").percent
    assert accuracy["crocker b0 and b1"] >= 80  # 100 for two seeds


def test_detection_tests_on_twice_as_many_schools_as_it_trains_on():
    table = compute_small_table("detection")
    assert set(zip(table.measure, table.runs)) == {("accuracy", 8), ("ROC area", 4)}


def test_detection_map_tests_on_as_many_schools_as_it_trains_on():
    assert compute_small_table("detection_map").runs.tolist() == [4] * 35


def test_alarm_counts_false_alarms_in_every_healthy_tank():
    assert compute_small_table("alarm").query("share == 0").runs.tolist() == [19] * 20


def test_identical_trials_agree():
    table = compute_small_table("school_rules")
    differences = table[table.measure.str.endswith("_difference")]
    assert differences.value.max() == 0
    real_distances = table.query("variant == 'real' and measure == 'mean'").value
    assert real_distances.tolist() == pytest.approx([real_distances.iloc[0]] * 25)
