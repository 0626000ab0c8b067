import numpy as np
import pytest

from swarmlib._utils.sorting import argsort_indices


@pytest.mark.parametrize("shape", [(1, 0), (1, 500), (2, 500), (3, 500)])
def test_order_matches_lexsort(shape):
    keys = np.random.default_rng(0).integers(0, 9, shape, np.int32)
    np.testing.assert_array_equal(argsort_indices(*keys), np.lexsort(keys))


@pytest.mark.parametrize("key", [[0, -1], [0, 1, 2]])
def test_negative_or_longer_key_raises(key):
    with pytest.raises(ValueError, match="equal lengths and no negative"):
        argsort_indices(np.array([1, 0]), np.array(key))
