import numpy as np
import pytest
from reference_implementations.geometry import compute_distances
from scipy.spatial.distance import directed_hausdorff

from swarmlib.topology import _cloud_distances, gromov_hausdorff_bound, hausdorff

INF = np.inf


def test_hausdorff_matches_scipy_and_brute_force():
    rng = np.random.default_rng(0)
    a = rng.random((30, 3))
    b = rng.random((50, 3))
    expected = max(directed_hausdorff(a, b)[0], directed_hausdorff(b, a)[0])
    assert hausdorff(np.r_[a, [(np.nan, 9, 9)]], b) == pytest.approx(expected)
    cross_distances = compute_distances(np.r_[a, b], (1, INF, 1))[:30, 30:]
    expected = max(cross_distances.min(axis=0).max(), cross_distances.min(axis=1).max())
    assert hausdorff(a + np.array([3, 0, -2]), b, (1, INF, 1)) == pytest.approx(expected)
    assert (hausdorff(a, []), hausdorff([], [])) == (INF, 0)


def test_gromov_hausdorff_bound_is_half_the_distortion():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 30, 3))
    distortions = np.abs(compute_distances(a, 1) - compute_distances(b, 1))
    assert gromov_hausdorff_bound(a, b, 1) == pytest.approx(distortions.max() / 2)
    assert gromov_hausdorff_bound(a, a @ np.linalg.qr(b[:3])[0] + 7) < 1e-14
    assert gromov_hausdorff_bound([[0], [1], [5]], [[0], [1], [np.nan]]) == 2


@pytest.mark.parametrize("max_pairs", [0, np.inf])
@pytest.mark.parametrize("box", [None, np.array([1, np.inf, 0.5])])
@pytest.mark.parametrize("shift", [0, 7.3])
def test_hausdorff_is_the_same_by_tree_and_by_brute_force(max_pairs, box, shift, monkeypatch):
    monkeypatch.setattr(_cloud_distances, "POINTS_PER_BLOCK", 70)
    monkeypatch.setattr(_cloud_distances, "BRUTE_FORCE_MAX_PAIRS", max_pairs)
    points = np.random.default_rng(0).random((700, 3))
    points[500:] += shift
    distances = compute_distances(points, box)[:500, 500:]
    expected = max(distances.min(axis=0).max(), distances.min(axis=1).max())
    assert hausdorff(points[:500], points[500:], box) == pytest.approx(expected)
    assert hausdorff(points[500:], points[:500], box) == pytest.approx(expected)
