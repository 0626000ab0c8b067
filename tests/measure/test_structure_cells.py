"""Voronoi neighbours, and the size and shape of the group."""

from itertools import combinations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import ConvexHull, Delaunay, KDTree, Voronoi

import swarmlib as sw
from swarmlib.measure import compute_group_shape, compute_voronoi_neighbours

U_SHAPE = sw.dace.Polygon([(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)])


def build_grid(side_count, dims):
    return np.array(list(product(range(side_count), repeat=dims)), float)


@pytest.mark.parametrize("dims", [2, 3])
def test_open_cells_equal_scipy(dims):
    points = np.random.default_rng(0).random((100, dims))
    cells = compute_voronoi_neighbours(sw.Trajectory(points[None]))
    triangulation = Delaunay(points)
    expected_pairs = {
        pair for simplex in triangulation.simplices for pair in combinations(sorted(simplex), 2)
    }
    pairs = np.c_[cells.focal, cells.neighbour]
    assert {tuple(pair) for pair in np.sort(pairs)} == expected_pairs
    assert_allclose(cells.distance, np.linalg.norm(np.diff(points[pairs], axis=1)[:, 0], axis=1))
    diagram = Voronoi(points)
    expected_sizes = np.full(len(points), np.nan)
    for index, region_index in enumerate(diagram.point_region):
        region = diagram.regions[region_index]
        if -1 not in region and (triangulation.find_simplex(diagram.vertices[region]) >= 0).all():
            expected_sizes[index] = ConvexHull(diagram.vertices[region]).volume
    assert np.isfinite(expected_sizes).any()
    assert_allclose(cells.cell_size, expected_sizes)
    assert_array_equal(cells.is_border, np.isnan(expected_sizes))


@pytest.mark.parametrize("dims", [2, 3])
@pytest.mark.parametrize("box", [None, 4])
def test_grid_cells_that_share_only_a_corner_are_not_neighbours(dims, box):
    cells = compute_voronoi_neighbours(sw.Trajectory(build_grid(4, dims)[None], box=box))
    interior = cells.isel(sighting=~cells.is_border)
    assert interior.sizes["sighting"] == (4 if box else 2) ** dims
    assert_array_equal(interior.neighbour_count, 2 * dims)
    assert_allclose(interior.cell_size, 1)
    assert_allclose(cells.distance, 1)


@pytest.mark.parametrize("dims", [2, 3])
@pytest.mark.parametrize(("agent_count", "spread"), [(1, 1), (3, 1), (100, 0.05), (150, 5)])
def test_periodic_cells_fill_the_box(dims, agent_count, spread):
    points = np.random.default_rng(0).normal(0, spread, (1, agent_count, dims))
    box = [1, 2, 3][:dims]
    cells = compute_voronoi_neighbours(sw.Trajectory(points, box=box))
    assert cells.cell_size.values.sum() == pytest.approx(np.prod(box))
    assert not cells.is_border.any()


@pytest.mark.parametrize("dims", [2, 3])
@pytest.mark.parametrize("box", [None, 0.9])
def test_grid_with_rounded_coordinates_has_equal_cells(dims, box):
    cells = compute_voronoi_neighbours(sw.Trajectory(0.1 * build_grid(9, dims)[None], box=box))
    assert cells.sizes["pair"] == 2 * dims * 9 ** (dims - 1) * (9 if box else 8)
    assert_allclose(cells.cell_size[~cells.is_border], 0.1**dims)


@pytest.mark.parametrize("dims", [2, 3])
@pytest.mark.parametrize("box", [None, 3000])
def test_interior_cells_do_not_depend_on_a_distant_agent_or_a_large_box(dims, box):
    points = np.random.default_rng(0).random((200, dims))
    expected = compute_voronoi_neighbours(sw.Trajectory(points[None]))
    extended_points = np.vstack([points, np.full(dims, 1000)])
    cells = compute_voronoi_neighbours(sw.Trajectory(extended_points[None], box=box))
    interior_indices = np.flatnonzero(~expected.is_border)
    for name in ("neighbour_count", "cell_size"):
        assert_allclose(cells[name][interior_indices], expected[name][interior_indices], rtol=1e-6)


@pytest.mark.parametrize("dims", [2, 3])
def test_cells_of_whole_pixels_fill_the_box_and_are_mutual(dims):
    """Many bisectors then meet in one point or line, up to rounding."""
    side_count = 24 if dims == 2 else 8
    positions = np.tile(0.1 * build_grid(side_count, dims), (40, 1, 1))
    absent_fractions = np.linspace(0, 0.95, 40)[:, None]
    positions[np.random.default_rng(0).random(positions.shape[:2]) < absent_fractions] = np.nan
    traj = sw.Trajectory(positions, box=0.1 * side_count)
    cells = compute_voronoi_neighbours(traj, frame_step=1)
    total_sizes = np.bincount(cells.time.astype(int), cells.cell_size)
    assert_allclose(total_sizes, (0.1 * side_count) ** dims, rtol=1e-10)
    pairs = np.c_[cells.focal, cells.neighbour]
    assert sorted(pairs.tolist()) == sorted(pairs[:, ::-1].tolist())


@pytest.mark.parametrize(
    ("coordinate", "box"), [(1e9, None), (-3.4e38, None), (1.7e308, None), (0.5, 1e12)]
)
def test_extent_that_rounding_would_distort_is_refused(coordinate, box):
    positions = np.random.default_rng(0).random((3, 20, 2))
    positions[1, 0] = coordinate
    with pytest.raises(ValueError, match="an outlier or the box extends to"):
        compute_voronoi_neighbours(sw.Trajectory(positions, box=box))


def test_ring_has_two_neighbours_for_each_agent():
    angles = np.linspace(0, 2 * np.pi, 500, endpoint=False)
    cells = compute_voronoi_neighbours(sw.Trajectory([np.c_[np.cos(angles), np.sin(angles)]]))
    assert_array_equal(cells.neighbour_count, 2)


def test_moment_curve_has_a_face_for_every_pair():
    """Its quadratic number of faces exceeds the initial buffers."""
    parameters = np.linspace(0.2, 1, 60)
    points = parameters[:, None] ** [1, 2, 3]
    cells = compute_voronoi_neighbours(sw.Trajectory(points[None]))
    assert_array_equal(cells.neighbour_count, 59)


def test_channel_has_border_cells_only_along_its_open_axis():
    points = build_grid(4, 2)
    cells = compute_voronoi_neighbours(sw.Trajectory(points[None], box=(4, np.inf)))
    assert_array_equal(cells.is_border, np.isin(points[:, 1], [0, 3]))


@pytest.mark.parametrize(
    "arena", [sw.dace.Circle((9, 9), 2), sw.dace.Annulus((0, 0), 1, 2), U_SHAPE]
)
@pytest.mark.parametrize("agent_count", [1, 12])
def test_clipped_cells_equal_nearest_site_counts(arena, agent_count):
    rng = np.random.default_rng(0)
    points = arena.draw_uniform_points(agent_count, rng)
    cells = compute_voronoi_neighbours(sw.Trajectory(points[None]), arena=arena)
    _, nearest_indices = KDTree(points).query(arena.draw_uniform_points(40_000, rng))
    assert_allclose(cells.cell_size / arena.area, np.bincount(nearest_indices) / 40_000, atol=0.006)
    assert cells.cell_size.sum() == pytest.approx(arena.area, rel=1e-3)


def test_face_outside_the_arena_makes_no_neighbours():
    points = [[(0.5, 2.5), (2.5, 2.5), (0.5, 0.5), (2.5, 0.5)]]
    cells = compute_voronoi_neighbours(sw.Trajectory(points), arena=U_SHAPE)
    assert_array_equal(cells.neighbour_count, [1, 1, 2, 2])
    assert_allclose(cells.cell_size, [1.5, 1.5, 2, 2])
    assert cells.is_border.all()


def test_collinear_and_coincident_agents_have_neighbours():
    traj = sw.Trajectory([[(0, 0), (1, 0), (1, 0), (3, 0)]], ids=list("abcd"))
    cells = compute_voronoi_neighbours(traj)
    assert_array_equal(cells.neighbour_count, [1, 2, 2, 1])
    assert_allclose(cells.mean_distance, [1, 1.5, 1.5, 2])
    assert_array_equal(cells.individual, list("abcd"))


def test_frame_sampling_is_recorded_and_can_be_disabled(monkeypatch):
    monkeypatch.setattr("swarmlib.measure._structure.voronoi.MAX_DEFAULT_FRAMES", 3)
    traj = sw.Trajectory(np.random.default_rng(0).random((9, 5, 2)))
    cells = compute_voronoi_neighbours(traj)
    assert cells.frame_step == 3
    assert_array_equal(np.unique(cells.time), [0, 3, 6])
    assert compute_voronoi_neighbours(traj, frame_step=1).sizes["sighting"] == 45


@pytest.mark.parametrize("dims", [2, 3])
def test_shape_equals_reference_also_across_a_periodic_boundary(dims):
    rng = np.random.default_rng(0)
    positions = rng.integers(-6, 7, (8, 40, dims)) * [1, 0.5, 0.2][:dims]
    positions[rng.random((8, 40)) < 0.2, 0] = np.nan
    velocities = rng.normal(1, 1, positions.shape)
    open_shape = compute_group_shape(sw.Trajectory(positions, velocities))
    periodic_shape = compute_group_shape(sw.Trajectory(positions % 20, velocities, box=20))
    for frame_index, present_mask in enumerate(np.isfinite(positions[..., 0])):
        points = positions[frame_index, present_mask]
        offsets = points - points.mean(axis=0)
        _, singular_values, axes = np.linalg.svd(offsets)
        moving = velocities[frame_index, present_mask]
        heading = (moving / np.linalg.norm(moving, axis=1, keepdims=True)).sum(axis=0)
        expected = {
            "gyration_radius": np.sqrt((offsets**2).sum(axis=1).mean()),
            "length": np.ptp(offsets @ axes[0]),
            "width": np.ptp(offsets @ axes[1]),
            "hull_size": ConvexHull(points).volume,
            "density": len(points) / ConvexHull(points).volume,
            "elongation": singular_values[0] / singular_values[1],
            "alignment": abs(heading @ axes[0]) / np.linalg.norm(heading),
        }
        for shape, name in product([open_shape, periodic_shape], expected):
            assert shape[name].values[frame_index] == pytest.approx(expected[name]), name


def test_only_a_group_without_a_gap_spans_the_box():
    points = np.random.default_rng(0).random((2, 100, 2)) * [[[1]], [[0.7]]]
    assert_array_equal(compute_group_shape(sw.Trajectory(points, box=1)).spans_box, [True, False])


def test_undefined_shapes_are_nan():
    positions = np.full((4, 4, 2), np.nan)
    positions[1, 0] = 0.1
    positions[2, :3] = [(0.1, 0.3), (0.2, 0.6), (0.7, 2.1)]
    positions[3] = build_grid(2, 2)
    shape = compute_group_shape(sw.Trajectory(positions, np.ones_like(positions)))
    assert_array_equal(shape.agent_count, [0, 1, 3, 4])
    assert_allclose(shape.hull_size, [np.nan, 0, 0, 1])
    assert_allclose(shape.density, [np.nan, np.nan, np.nan, 4])
    assert_allclose(shape.elongation, [np.nan, np.nan, np.nan, 1])
    assert_allclose(shape.alignment, [np.nan, np.nan, 4 / np.sqrt(20), np.nan])
