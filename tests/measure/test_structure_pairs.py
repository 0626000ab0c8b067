"""The pair distribution function, and the maps around a focal agent."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist

import swarmlib as sw
from swarmlib.measure import compute_density_map, compute_force_map, compute_pair_distribution

DISC = sw.dace.Circle((3, -2), 1)
RING = sw.dace.Annulus((0, 0), 0.6, 1)
L_SHAPE = sw.dace.Polygon([(0, 0), (2, 0), (2, 0.5), (0.5, 0.5), (0.5, 2), (0, 2)])
BOXES = [(2, None), (2, (4, 5)), (2, (4, np.inf)), (3, None), (3, (4, 5, 6))]


def draw_ball_points(shape, rng):
    directions = rng.normal(size=shape)
    directions /= np.linalg.norm(directions, axis=-1, keepdims=True)
    return directions * rng.random((*shape[:-1], 1)) ** (1 / shape[-1])


def build_incomplete_trajectory(dims, box, agent_count=25):
    rng = np.random.default_rng(0)
    positions = rng.uniform(-4, 4, (agent_count, dims)) + rng.normal(0, 0.2, (6, agent_count, dims))
    positions[rng.random(positions.shape[:2]) < 0.1] = np.nan
    positions[4] = np.nan
    return sw.Trajectory(positions, dt=0.5, box=box)


@pytest.mark.parametrize("dims", [2, 3])
@pytest.mark.parametrize("shape", ["ball", "cube", "slab", "travelling ball"])
def test_uniform_points_give_one_without_an_arena(dims, shape):
    rng = np.random.default_rng(0)
    points = rng.uniform(-1, 1, (20, 500, dims))
    if "ball" in shape:
        points = draw_ball_points(points.shape, rng)
    if shape == "slab":
        points[..., 0] *= 0.1
    if shape == "travelling ball":
        points += np.arange(20)[:, None, None]
    g = compute_pair_distribution(sw.Trajectory(points), bins=np.linspace(0.1, 1.3, 7))
    is_travelling = shape == "travelling ball"
    assert g.region == ("comoving convex hull" if is_travelling else "convex hull")
    # The sampling error of each frame's centroid enlarges a comoving hull.
    assert_allclose(g, 1, atol=0.1 if is_travelling else 0.03)


def test_hull_of_one_frame_is_dilated():
    rng = np.random.default_rng(0)
    samples = [sw.Trajectory(draw_ball_points((1, 300, 3), rng)) for _ in range(10)]
    sizes = [compute_pair_distribution(sample).region_size for sample in samples]
    assert np.mean(sizes) == pytest.approx(4 * np.pi / 3, rel=0.04)  # the hull alone is 23 % less


@pytest.mark.parametrize("arena", [DISC, RING, L_SHAPE])
def test_uniform_points_give_one_in_an_arena(arena):
    points = arena.draw_uniform_points(30_000, np.random.default_rng(0)).reshape(-1, 100, 2)
    g = compute_pair_distribution(sw.Trajectory(points), np.linspace(0, 1.8, 10), arena=arena)
    assert_allclose(g, 1, atol=0.025)


def test_disc_correction_equals_closed_form():
    points = DISC.draw_uniform_points(400, np.random.default_rng(0))
    edges = np.linspace(0, 1.8, 10)
    root = np.sqrt(1 - edges**2 / 4)
    cdf = (
        1 + (2 * (edges**2 - 1) * np.arccos(edges / 2) - edges * (1 + edges**2 / 2) * root) / np.pi
    )
    distances = pdist(points)
    expected = np.histogram(distances, edges)[0] / (len(distances) * np.diff(cdf))
    g = compute_pair_distribution(sw.Trajectory(points[None]), edges, arena=DISC)
    assert_allclose(g, expected, rtol=1e-5)


@pytest.mark.parametrize("box", [(1, 2), (1, np.inf), (1, 1, 2), (1, np.inf, np.inf)])
def test_uniform_points_give_one_beyond_half_the_box(box):
    points = np.random.default_rng(0).random((200, 100, len(box))) * np.minimum(box, 2)
    g = compute_pair_distribution(sw.Trajectory(points, box=box), [0.1, 0.4, 0.7, 1, 5, 6])
    assert_allclose(g, [1, 1, 1, 1, np.nan], atol=0.02)


@pytest.mark.parametrize("rank", [1, 2])
def test_flat_points_are_measured_in_their_subspace(rank):
    rng = np.random.default_rng(0)
    points = rng.random((100, 100, rank)) @ np.linalg.qr(rng.normal(size=(3, 3)))[0][:rank]
    assert_allclose(compute_pair_distribution(sw.Trajectory(points), 4), 1, atol=0.03)


@pytest.mark.parametrize(("dims", "box"), BOXES)
@pytest.mark.parametrize("edges", [[0.1, 0.11, 0.5, 0.9], [0, 1, 3, 20]])
@pytest.mark.parametrize("agent_count", [16, 250])
def test_pair_counts_equal_brute_force(dims, box, edges, agent_count, monkeypatch):
    monkeypatch.setattr("swarmlib.measure._pairs.PAIRS_PER_BATCH", 300)
    traj = build_incomplete_trajectory(dims, box, agent_count)
    first, second = np.triu_indices(traj.n_agents, 1)
    offsets = sw.geometry.displacement(traj.positions[:, first], traj.positions[:, second], box)
    expected, _ = np.histogram(np.linalg.norm(offsets, axis=-1), edges)
    assert_array_equal(compute_pair_distribution(traj, edges).pair_count, expected)


def build_freud_case(dims):
    points = np.random.default_rng(0).uniform(-5, 5, (3, 200, dims)).astype(np.float32)
    return points, compute_pair_distribution(sw.Trajectory(points, box=10), 4, max_distance=4)


@pytest.mark.parametrize(
    ("dims", "expected"),
    [
        (2, [1.0210443, 1.0011388, 1.016139, 0.9940044]),
        (3, [1.0477034, 0.9888629, 0.9786704, 1.0033916]),
    ],
)
def test_pair_distribution_equals_stored_freud_values(dims, expected):
    assert_allclose(build_freud_case(dims)[1], expected, rtol=1e-6)


@pytest.mark.parametrize("dims", [2, 3])
def test_pair_distribution_equals_freud(dims):
    freud = pytest.importorskip("freud")
    points, g = build_freud_case(dims)
    rdf = freud.density.RDF(4, 4, normalization_mode="finite_size")
    for frame in np.pad(points, [(0, 0), (0, 0), (0, 3 - dims)]):
        rdf.compute((freud.Box.from_box([10] * dims), frame), reset=False)
    assert_allclose(g, rdf.rdf, rtol=1e-6)


def test_pair_distribution_is_invariant_to_rotation():
    traj = build_incomplete_trajectory(3, None)
    rotation = np.linalg.qr(np.random.default_rng(1).normal(size=(3, 3)))[0]
    rotated = sw.Trajectory(traj.positions @ rotation + 100)
    assert_allclose(compute_pair_distribution(rotated), compute_pair_distribution(traj), rtol=1e-8)


def compute_reference_maps(traj, edges, neighbour_count):
    """Return the density and the mean acceleration in each bin, by a loop over pairs."""
    steps = sw.geometry.displacement(traj.positions[:-1], traj.positions[1:], traj.box)
    accelerations = np.full(traj.positions.shape, np.nan)
    accelerations[1:-1] = np.diff(steps, axis=0) / traj.dt**2
    samples = []
    focal_indices = np.argwhere(np.isfinite(traj.velocities[..., 0]))
    for frame, focal in focal_indices:
        forward = np.resize([*traj.velocities[frame, focal], 0], 3)
        left = np.cross([0, 0, 1], forward)
        basis = np.array([forward, left, np.cross(forward, left)])[: traj.dims, : traj.dims]
        basis /= np.linalg.norm(basis, axis=1, keepdims=True)
        neighbours = np.delete(traj.positions[frame], focal, axis=0)
        offsets = sw.geometry.displacement(traj.positions[frame, focal], neighbours, traj.box)
        for offset in offsets[np.linalg.norm(offsets, axis=1).argsort()[:neighbour_count]]:
            samples.append([basis @ offset, basis @ accelerations[frame, focal]])
    offsets, forces = np.transpose(samples, (1, 0, 2))
    bins = [edges] * traj.dims
    density = np.histogramdd(offsets, bins)[0] / len(focal_indices) / np.diff(edges)[0] ** traj.dims
    valid_mask = np.isfinite(forces[:, 0])
    counts, _ = np.histogramdd(offsets[valid_mask], bins)
    sums = [np.histogramdd(offsets[valid_mask], bins, weights=f)[0] for f in forces[valid_mask].T]
    return density, sums / np.where(counts, counts, np.nan)


@pytest.mark.parametrize(("dims", "box"), BOXES)
@pytest.mark.parametrize("n_neighbours", [None, 2])
def test_maps_equal_reference(dims, box, n_neighbours):
    traj = build_incomplete_trajectory(dims, box)
    density, forces = compute_reference_maps(traj, np.linspace(-2, 2, 6), n_neighbours)
    options = {"bins": 5, "max_distance": 2, "n_neighbours": n_neighbours}
    assert_allclose(compute_density_map(traj, **options), density)
    assert_allclose(compute_force_map(traj, **options).to_dataarray(), forces)


@pytest.mark.parametrize(("dims", "box"), BOXES)
@pytest.mark.parametrize("n_neighbours", [1, 5, 1000])
def test_nearest_neighbours_by_tree_equal_brute_force(dims, box, n_neighbours, monkeypatch):
    traj = build_incomplete_trajectory(dims, box)
    expected = compute_density_map(traj, n_neighbours=n_neighbours)
    monkeypatch.setattr("swarmlib.measure._pairs.NEAREST_BRUTE_FORCE_MAX_AGENTS", 0)
    assert expected.pair_count.sum() > 0
    xr.testing.assert_equal(compute_density_map(traj, n_neighbours=n_neighbours), expected)


@pytest.mark.parametrize("dims", [2, 3])
@pytest.mark.parametrize("compute_map", [compute_density_map, compute_force_map])
def test_maps_are_equal_for_either_y_axis(dims, compute_map):
    traj = build_incomplete_trajectory(dims, None)
    video = traj.replace(positions=traj.positions * [1, -1, 1][:dims], y_axis="down")
    xr.testing.assert_allclose(compute_map(video), compute_map(traj))


@pytest.mark.parametrize(("y_axis", "expected_left"), [("up", 1), ("", 1), ("down", -1)])
def test_left_is_the_left_of_the_focal_agent(y_axis, expected_left):
    # Only the first agent moves. It heads along x, and the second is at a larger y.
    traj = sw.Trajectory([[[0, 0], [0, 1]]], [[[1, 0], [0, 0]]], y_axis=y_axis)
    density = compute_density_map(traj, 3, max_distance=1.5)
    assert density.sel(forward=0, left=expected_left) == density.sum() == 1


def test_density_map_is_corrected_for_walls():
    rng = np.random.default_rng(0)
    points = DISC.draw_uniform_points(30_000, rng).reshape(-1, 100, 2)
    traj = sw.Trajectory(points, rng.normal(size=points.shape))
    assert_allclose(compute_density_map(traj, 3, max_distance=0.4, arena=DISC), 99 / np.pi, 0.03)
    assert compute_density_map(traj, 3, max_distance=0.4)[0, 0] < 0.85 * 99 / np.pi


def test_default_map_fits_between_the_walls():
    points = RING.draw_uniform_points(600, np.random.default_rng(0)).reshape(-1, 6, 2)
    density = compute_density_map(sw.Trajectory(points), arena=RING)
    assert density.max_distance == pytest.approx(RING.size / 2, rel=0.02)


def test_force_map_uses_measured_velocities_and_omits_interpolated_positions():
    positions = np.tile([[0, 0], [0, 1]], (3, 1, 1))
    velocities = np.array([1, 2, 5])[:, None, None] * [[1, 0], [1, 0]]
    traj = sw.Trajectory(positions, velocities, interpolated=np.arange(6).reshape(3, 2) == 1)
    forces = compute_force_map(traj, 3, max_distance=1.5)
    assert_allclose(forces.speeding.sel(forward=0), [np.nan, np.nan, 2])
    assert not compute_force_map(traj, min_speed=2).pair_count.any()


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (compute_pair_distribution, {"bins": [1, 0]}, "increasing edges"),
        (compute_pair_distribution, {"bins": [0, np.inf]}, "finite, increasing"),
        (compute_pair_distribution, {"bins": [0, 1], "max_distance": 1}, "not both"),
        (compute_pair_distribution, {"arena": DISC}, "outside the arena"),
        (compute_density_map, {"max_distance": 0}, "max_distance"),
        (compute_force_map, {"n_neighbours": 0}, "n_neighbours"),
    ],
)
def test_invalid_arguments_are_rejected(function, options, message):
    with pytest.raises(ValueError, match=message):
        function(build_incomplete_trajectory(2, None), **options)
