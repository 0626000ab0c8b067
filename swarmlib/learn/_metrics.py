"""Tools to measure how well features predict a label: compression, clustering and intervals."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import eigh
from scipy.stats import binomtest

from .._utils.memory import require_memory
from .._utils.validation import FloatArray, check_int

#: Columns are converted to float in blocks, since a copy of all of them may not fit in memory.
BLOCK_COLUMN_COUNT = 4096

#: Four float64 matrices: the Gram matrix, its eigenvectors, and two for LAPACK's workspace.
BYTES_PER_RUN_PAIR = 4 * 8.0

#: PAM stops when no swap lowers its cost. This limit only bounds the time.
MAX_PAM_ITERATIONS = 1000

#: A count this close to a whole number differs from it only by rounding.
COUNT_TOLERANCE = 1e-3


def compress(features: ArrayLike) -> FloatArray:
    """Reduce features to at most one column per run, keeping every distance between runs.

    Any n points fit in n dimensions, so this only translates and rotates them. A method that
    depends on distances alone, as a linear SVM, PCA and k-medoids do, gives the same result in
    much less time. It is lossless and uses no labels, so it may precede cross-validation.

    Parameters
    ----------
    features : array (runs, ...)
        Each run's features are flattened.

    Returns
    -------
    array (runs, at most runs)
        Coordinates with the same Euclidean distances. Features with no more columns than runs are
        only flattened.

    Examples
    --------
    >>> points = sw.learn.compress([np.zeros(100), np.ones(100)])
    >>> points.shape
    (2, 2)
    >>> print(np.linalg.norm(points[0] - points[1]).round(6))
    10.0
    """
    values = np.asarray(features)
    if values.ndim < 2 or not values.size:
        raise ValueError(f"features must have one row per run, not the shape {values.shape}.")
    rows = values.reshape(len(values), -1)
    run_count, column_count = rows.shape
    if column_count <= run_count:
        return rows.astype(float)
    gram_matrix = compute_centred_gram_matrix(rows)
    if not np.isfinite(gram_matrix).all():
        raise ValueError("features contains NaN or inf. Drop those columns, or impute them.")
    eigenvalues, eigenvectors = eigh(gram_matrix, overwrite_a=True, driver="evd")
    coordinates = eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))
    return coordinates[:, ::-1].copy()  # by decreasing variance


def compute_centred_gram_matrix(rows: np.ndarray) -> FloatArray:
    """Return the inner products of all pairs of `rows`, after subtracting the mean row."""
    run_count, column_count = rows.shape
    byte_count = BYTES_PER_RUN_PAIR * run_count**2
    require_memory(byte_count, f"Comparing {run_count:,} runs", "Use fewer runs.")
    gram_matrix = np.zeros((run_count, run_count))
    for first_column in range(0, column_count, BLOCK_COLUMN_COUNT):
        block = rows[:, first_column : first_column + BLOCK_COLUMN_COUNT]
        varying_mask = (block != block[0]).any(axis=0)
        block = block[:, varying_mask].astype(float)
        block -= block.mean(axis=0)
        gram_matrix += block @ block.T
    return gram_matrix


def medoid_labels(features: ArrayLike, labels: ArrayLike, k: int | None = None) -> NDArray:
    """Cluster the runs without their labels, and give each the label of its cluster's medoid.

    A medoid is the member with the least total Euclidean distance to the others. They are found
    by partitioning around medoids (PAM), which is deterministic.

    Parameters
    ----------
    features : array (runs, ...)
    labels : array (runs,)
        The true labels.
    k : int, optional
        The number of clusters. By default, the number of distinct labels.

    Returns
    -------
    array (runs,)
        The assigned labels. The fraction that equal `labels` is the accuracy of the clustering.

    Examples
    --------
    The third run lies in the cluster of the flocks:

    >>> features = [[0], [1], [2], [10], [11]]
    >>> sw.learn.medoid_labels(features, ["flock", "flock", "mill", "mill", "mill"]).tolist()
    ['flock', 'flock', 'flock', 'mill', 'mill']
    """
    from sklearn.metrics import pairwise_distances

    points = compress(features)
    labels = np.asarray(labels)
    run_count = len(points)
    if labels.shape != (run_count,):
        raise ValueError(
            f"labels must have shape ({run_count},), with one for each row of features, not "
            f"{labels.shape}."
        )
    cluster_count = len(np.unique(labels)) if k is None else check_int("k", k, minimum=1)
    if cluster_count > run_count:
        raise ValueError(f"k must be at most the number of runs, {run_count}, not {cluster_count}.")
    return labels[assign_medoids(pairwise_distances(points), cluster_count)]


def assign_medoids(distances: FloatArray, cluster_count: int) -> NDArray[np.integer]:
    """Return the index of each run's medoid, given the matrix of `distances` between runs."""
    import kmedoids

    # PAM reads the matrix by columns, and is 3 times as fast if they are contiguous.
    clustering = kmedoids.fastpam1(
        np.asfortranarray(distances), cluster_count, max_iter=MAX_PAM_ITERATIONS, init="build"
    )
    return clustering.medoids[clustering.labels]


def share_interval(count: int, total: int, level: float = 0.95) -> tuple[float, float]:
    """Compute Wilson's confidence interval for a proportion, such as an accuracy.

    With p = `count` / n, n = `total` and the normal quantile z at (1 + `level`) / 2, the limits are
    (p + z²/2n ± z √(p (1 - p)/n + z²/4n²)) / (1 + z²/n).

    Parameters
    ----------
    count, total : int
        The numbers of successes and of independent trials.
    level : float
        The confidence level.

    Returns
    -------
    low, high : float
        Between 0 and 1.

    Examples
    --------
    >>> low, high = sw.learn.share_interval(90, 100)
    >>> round(low, 3), round(high, 3)
    (0.826, 0.945)
    """
    # A count that is computed as proportion × total may be just below a whole number.
    counts = np.rint([count, total]).astype(int)
    if not np.allclose([count, total], counts, rtol=0, atol=COUNT_TOLERANCE):
        raise ValueError(
            f"count and total must be whole numbers of trials, not {count} and {total}. For a "
            "proportion p, pass count = p * total."
        )
    low, high = binomtest(*counts).proportion_ci(level, method="wilson")
    return float(low), float(high)
