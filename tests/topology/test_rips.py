"""The parts of the Rips kernel: the k-d tree, the colouring, the bitsets and the pool."""

import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference_implementations.geometry import compute_distances
from reference_implementations.topology import (
    compute_diagrams_by_ripser,
    convert_ranks_to_lengths,
    count_covering_bars,
    make_degenerate_cloud,
    sort_bars,
)
from ripser import ripser
from scipy.sparse import coo_matrix, csr_array
from scipy.spatial import KDTree

from swarmlib._utils.bits import count_trailing_zeros
from swarmlib._utils.threads import create_job_state
from swarmlib.topology import crocker, crocker_stack, find_cycles, persistence, vineyard
from swarmlib.topology._rips import colouring, workspace
from swarmlib.topology._rips.edge_list import EdgeList, reduce_scale


def truncate_diagrams(max_scale, diagrams):
    """Return the diagrams of the filtration that ends at `max_scale`."""
    return [sort_bars(np.where(bars > max_scale, np.inf, bars)) for bars in diagrams]


def assert_diagrams_and_crocker_equal(points, box, max_scale, expected):
    for bars, expected_bars in zip(
        persistence(points, box, max_scale=max_scale), expected, strict=True
    ):
        assert_array_equal(bars, expected_bars)
    scales = np.linspace(0, max_scale, 9)
    assert_array_equal(
        crocker([points], scales, box).betti[:, 0], count_covering_bars(expected, scales, scales)
    )


@pytest.fixture
def forced_tree_search(monkeypatch):
    monkeypatch.setattr(workspace, "BRUTE_FORCE_MAX_POINTS", 2)


@pytest.mark.usefixtures("forced_tree_search")
@pytest.mark.parametrize("seed", range(40))
def test_tree_search_keeps_edges_of_length_equal_to_max_scale(seed):
    rng = np.random.default_rng(seed)
    points, box = make_degenerate_cloud(rng, 60)
    points = points + rng.choice([0, 0.1, -7, 1e7]) + rng.integers(-1, 2, points.shape) * (seed % 2)
    distances = compute_distances(points, box)
    expected = compute_diagrams_by_ripser(distances)
    tied_scale = rng.choice(np.sort(distances.ravel())[:900])
    for max_scale in (0, tied_scale, np.nextafter(tied_scale, 0), np.median(expected[0][:, 1]), 9):
        assert_diagrams_and_crocker_equal(
            points, box, max_scale, truncate_diagrams(max_scale, expected)
        )


@pytest.mark.usefixtures("forced_tree_search")
@pytest.mark.parametrize("outlier_coordinate", [1e9, 1e140, 1e200])
def test_distant_outlier_adds_one_component(outlier_coordinate):
    points = np.random.default_rng(0).random((80, 2))
    components, loops = truncate_diagrams(
        0.2, compute_diagrams_by_ripser(compute_distances(points))
    )
    assert_diagrams_and_crocker_equal(
        np.r_[points, [(outlier_coordinate, -outlier_coordinate)]],
        None,
        0.2,
        [np.r_[components, [(0, np.inf)]], loops],
    )


@pytest.mark.parametrize(
    ("point_count", "dims", "box", "max_scale"),
    [
        (workspace.BRUTE_FORCE_MAX_POINTS, 2, None, 0.04),
        (workspace.BRUTE_FORCE_MAX_POINTS + 1, 2, None, 0.04),
        (6000, 2, 1.0, 0.04),
        (6000, 3, None, 0.09),
        (6000, 3, 1.0, 0.09),
        (6000, 4, (1, 1, np.inf, np.inf), 0.15),
        (3000, 12, None, 0.65),
    ],
)
@pytest.mark.parametrize("has_ties", [False, True])
def test_large_clouds_match_ripser_on_a_sparse_matrix(point_count, dims, box, max_scale, has_ties):
    points = np.random.default_rng(dims).random((point_count, dims))
    if has_ties:
        points = np.floor(points * 128) / 128
    # With a period of 9, no pair in the unit cube wraps.
    periods = None if box is None else np.minimum(np.broadcast_to(box, dims), 9)
    pairs = KDTree(points, boxsize=periods).query_pairs(1.01 * max_scale, output_type="ndarray")
    displacements = np.subtract(*points[pairs.T])
    if periods is not None:
        displacements -= periods * np.round(displacements / periods)
    lengths, ranks = np.unique(np.sqrt(sum(displacements.T**2)), return_inverse=True)
    rank_matrix = coo_matrix((ranks + 1.0, pairs.T), (point_count, point_count))
    rank_diagrams = ripser(rank_matrix, distance_matrix=True)["dgms"]
    expected = convert_ranks_to_lengths(rank_diagrams, np.r_[0, lengths])
    assert_diagrams_and_crocker_equal(
        points, box, max_scale, truncate_diagrams(max_scale, expected)
    )


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_workspace_is_reused_across_frames_of_different_size_and_density(n_jobs, monkeypatch):
    rng = np.random.default_rng(0)
    frames = rng.random((6, 2400, 2)) * np.reshape([3, 1, 0.2, 3, 1, 1], (6, 1, 1))
    frames[3, ::9] = np.nan  # just above the brute-force limit
    frames[4, 50:] = np.nan  # far below it
    frames[5] = np.nan
    scales = np.linspace(0, 0.04, 7)
    alphas = np.array([0, 0.003, 0.01])
    ranks = crocker_stack(frames, scales, alphas, n_jobs=n_jobs).ranks
    monkeypatch.setattr(workspace, "BRUTE_FORCE_MAX_POINTS", 2400)
    lower_bounds = np.maximum(scales[:, None] - alphas, 0)
    upper_bounds = scales[:, None] + alphas
    for frame, diagrams in enumerate(vineyard(frames, max_scale=0.06).diagrams):
        assert_array_equal(
            ranks[:, frame], count_covering_bars(diagrams, lower_bounds, upper_bounds)
        )


def test_large_distance_matrix_gives_the_diagrams_of_its_cloud():
    points = np.random.default_rng(0).random((workspace.BRUTE_FORCE_MAX_POINTS + 100, 2))
    expected = persistence(compute_distances(points), max_scale=0.04, metric="precomputed")
    assert_diagrams_and_crocker_equal(points, None, 0.04, expected)


def test_points_within_three_edges_differ_in_colour():
    point_count = 5000
    tree = KDTree(np.random.default_rng(0).random((point_count, 2)))
    pairs = tree.sparse_distance_matrix(tree, 0.04, output_type="ndarray")
    u = pairs["i"]
    v = pairs["j"]
    edges = EdgeList.allocate(np.count_nonzero(u > v))
    edges.endpoints[:] = np.c_[v, u][u > v]
    colours = colouring.colour_vertices(point_count, edges, create_job_state())
    graph = csr_array((np.ones(len(u)), (u, v)))
    u, v = (graph @ graph @ graph).nonzero()
    assert_array_equal(colours[u] == colours[v], u == v)
    assert 64 < colours.max() < 200  # over 10 seeds: 103 ± 4


def test_periodic_lattice_of_90_000_points_has_the_betti_numbers_of_a_torus():
    side_length = 300
    points = np.indices((side_length, side_length)).reshape(2, -1).T
    betti = crocker([points], [0.5, 1, 1.5], box=side_length).betti[:, 0]
    assert betti.tolist() == [[side_length**2, 1, 1], [0, side_length**2 + 1, 2]]


def test_pooled_workspace_keeps_nothing_from_earlier_or_concurrent_calls():
    rng = np.random.default_rng(0)
    cases = []
    for point_count in (256, 5, 257, 40, 120):
        for dims, box in [(4, None), (4, 1.0), (4, None), (2, (1, np.inf)), (2, None)]:
            points = rng.random((point_count, dims))
            periods = None if box is None else np.broadcast_to(box, dims)
            diagrams = compute_diagrams_by_ripser(compute_distances(points, periods))
            cases.append((points, box, 0.4, truncate_diagrams(0.4, diagrams)))
    for case in cases:
        assert_diagrams_and_crocker_equal(*case)
    with ThreadPoolExecutor(3) as executor:
        list(executor.map(assert_diagrams_and_crocker_equal, *zip(*cases)))


def test_pooled_workspace_holds_no_reference_to_the_points():
    points = np.random.default_rng(0).random((2, 30, 2))
    reference = weakref.ref(points)
    crocker(points, [0.1])
    del points
    assert reference() is None


@pytest.mark.parametrize("dtype", [np.float64, np.float32, ">f8", np.int16])
def test_kernels_without_dispatch_accept_any_dtype_and_strides(dtype):
    points = np.random.default_rng(0).integers(20, size=(2, 30, 4)).astype(dtype)[:, ::-1, ::2]
    scales = np.arange(20).astype(dtype)[::2]
    expected = crocker(points.tolist(), scales.tolist(), 20.0).betti
    assert_array_equal(crocker(points, scales, np.array([20, 20], dtype)).betti, expected)


def test_count_trailing_zeros_returns_the_lowest_set_bit():
    for bit_index in range(64):
        assert count_trailing_zeros(np.uint64(1 << bit_index | 1 << 63)) == bit_index
    assert count_trailing_zeros(np.uint64(0)) == 64


def test_reduced_scale_is_the_largest_float_whose_root_is_within_the_scale():
    random_scales = 10 ** np.random.default_rng(0).uniform(-170, 154, 3000)
    for scale in [0.0, 5e-324, 1.0, 2**0.5, np.nextafter(2, 0), *random_scales]:
        threshold = reduce_scale(scale, True)
        assert np.sqrt(threshold) <= scale < np.sqrt(np.nextafter(threshold, np.inf))
    for scale in (1e200, np.inf):
        assert reduce_scale(scale, True) == np.finfo(float).max


@pytest.mark.parametrize("box", [None, 1.0])
def test_cycles_are_the_same_with_and_without_a_tree(box, monkeypatch):
    points = np.random.default_rng(0).random((150, 2))
    points[::9] = np.nan
    expected = find_cycles(points, box)
    monkeypatch.setattr(workspace, "BRUTE_FORCE_MAX_POINTS", 2)
    assert expected
    for cycle, expected_cycle in zip(find_cycles(points, box), expected, strict=True):
        assert (cycle.birth, cycle.death) == (expected_cycle.birth, expected_cycle.death)
        assert set(cycle.vertices) == set(expected_cycle.vertices)


def test_two_tight_clusters_are_partitioned_when_an_insertion_sort_is_too_slow():
    rng = np.random.default_rng(0)
    points = rng.normal(0, 1e-4, (60, 2)) + np.repeat([[0, 0], [1, 0]], 30, axis=0)
    scales = np.r_[np.linspace(0, 4e-4, 300), np.linspace(0.9995, 1.0005, 300)]
    expected = compute_diagrams_by_ripser(compute_distances(points))
    betti = crocker([points], scales).betti[:, 0]
    assert_array_equal(betti, count_covering_bars(expected, scales, scales))
