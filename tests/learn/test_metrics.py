import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist

from swarmlib.learn import compress, medoid_labels, share_interval


@pytest.mark.parametrize("shape", [(20, 5), (20, 3, 3000)])
def test_compress_preserves_pairwise_distances(shape):
    features = np.random.default_rng(0).integers(60_000, 60_009, shape, dtype=np.uint16)
    coordinates = compress(features)
    assert coordinates.shape[1] <= 20
    assert_allclose(pdist(coordinates), pdist(features.reshape(20, -1)))


def test_medoid_labels_assigns_label_of_cluster_medoid():
    points = np.array([0, 1, 2, 10, 11, 12, 13, 14])[:, None]
    assert "".join(medoid_labels(points, list("babbbbaa"))) == "aaabbbbb"


def test_share_interval_matches_wilson_formula():
    assert share_interval(100, 100) == pytest.approx((100 / (100 + 1.959964**2), 1))


def test_share_interval_rounds_computed_count_and_rejects_proportion():
    assert share_interval(0.29 * 100, 100) == share_interval(29, 100)
    with pytest.raises(ValueError, match="whole numbers"):
        share_interval(0.29, 100)
