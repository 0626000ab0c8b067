import numpy as np
import pandas as pd
import pytest

from swarmlib.tracks._readers.codes import (
    factorize_bits,
    find_used_codes,
    map_codes,
    parse_integer_labels,
)


@pytest.mark.parametrize("dtype", [float, "S8"])
def test_factorize_bits_round_trip(dtype):
    values = np.array([3, 1.5, 3, 20, 1.5]).astype(dtype)
    codes, distinct_values = factorize_bits(values)
    assert codes.tolist() == [0, 1, 0, 2, 1]
    np.testing.assert_array_equal(distinct_values[codes], values)


@pytest.mark.parametrize("row_count", [0, 1, 1000, 300_000])
def test_factorize_bits_matches_pandas(row_count):
    """The largest case overflows the first hash table."""
    values = np.random.default_rng(0).integers(-50_000, 50_000, row_count) / 30
    for actual, expected in zip(factorize_bits(values), pd.factorize(values), strict=True):
        np.testing.assert_array_equal(actual, expected)


def test_integer_labels_are_parsed():
    cells = np.array(["0", "7", "10", "9090909"], "S8")
    assert parse_integer_labels(cells).tolist() == [0, 7, 10, 9090909]


@pytest.mark.parametrize("cell", ["", "007", "00", "-1", "+7", "7.0", "7 ", "7:", "/", "12345678"])
def test_other_labels_are_not_integers(cell):
    assert parse_integer_labels(np.array(["7", cell], "S8")) is None


def test_codes_in_last_block_are_found_and_mapped():
    codes = np.zeros(100_000, np.int8)
    codes[-2:] = -1, 2
    assert find_used_codes(codes, 4).tolist() == [0, 2]
    values_by_code = np.array([5, 6, 7, 8], np.int8)
    expected = values_by_code[codes]
    np.testing.assert_array_equal(map_codes(codes, values_by_code), expected)
