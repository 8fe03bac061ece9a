import warnings
from functools import reduce
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

import lagsep
from lagsep.parallel import parallel_map
from lagsep.scratch import scratch
from lagsep.statistics import centring, describe_lags, resolve_lags, spans
from lagsep.statistics.products import DirectProducts, DotProducts, SpectralProducts

lag_sets = st.lists(st.integers(1, 40), min_size=1, max_size=6, unique=True)
seeds = st.integers(0, 2**32 - 1)


def by_definition(segments, lags):
    """The mean symmetrised product at lag 0 and each lag, one pair of rows at a time."""
    sums, pairs = np.zeros((len(lags) + 1, *[segments[0].shape[1]] * 2)), np.zeros(len(lags) + 1)
    for segment in segments:
        valid = ~np.isnan(segment).any(axis=1)
        centred = segment - segment[valid].mean(axis=0) if valid.any() else segment
        for index, lag in enumerate([0, *lags]):
            for t in np.flatnonzero(valid[: max(len(segment) - lag, 0)] & valid[lag:]):
                sums[index] += np.outer(centred[t], centred[t + lag])
                pairs[index] += 1
    return (sums + sums.mT) / 2 / np.maximum(pairs, 1)[:, None, None], pairs


def gappy(rng, samples, channels=3, share=0.03):
    values = rng.standard_normal((samples, channels)).cumsum(axis=0) / 5 + 100
    return np.where(rng.random(values.shape) < share, np.nan, values)


def assert_moments(moments, segments):
    expected, pairs = by_definition(segments, moments.lags)
    assert_array_equal(moments.pairs, pairs)
    assert_allclose(moments.covariance, expected[0], atol=1e-10)
    assert_allclose(moments.lagged, expected[1:], atol=1e-10)
    usable = [s[~np.isnan(s).any(axis=1)] for s in segments]
    centred = np.concatenate([s - s.mean(axis=0) for s in usable if len(s)])
    assert_allclose(moments.peak, abs(centred).max(axis=0))
    rows = np.concatenate(segments)
    rows = rows[~np.isnan(rows).any(axis=1)]
    assert_allclose(moments.mean, rows.mean(axis=0))
    total = moments.covariance + moments.between / len(rows)
    assert_allclose(total, np.cov(rows.T, bias=True), atol=1e-10)


@given(lag_sets, st.integers(1, 700), st.sampled_from([96, 128, 320]), seeds)
def test_cross_spectra_equal_direct_products(lags, length, size, seed):
    lags = (0, *lags)
    block = np.random.default_rng(seed).standard_normal((3, length + max(lags)))
    totals = []
    for products in (DirectProducts(lags), SpectralProducts(lags, size)):
        products.add(block, length)
        products.add(2 * block, length)
        totals.append(products.total())
    assert_allclose(*totals, atol=1e-10)


@given(st.integers(0, 12), st.sampled_from([1, 12, 13, 300, 21_000]), st.booleans(), seeds)
def test_dot_products_equal_direct_products(longest_lag, length, has_gap, seed):
    lags = tuple(range(longest_lag + 1))
    block = np.random.default_rng(seed).standard_normal((3, length + longest_lag))
    block[-1, :length] = 1.0
    block[:, length // 2] *= not has_gap
    totals = []
    for products in (DirectProducts(lags), DotProducts(lags)):
        products.add(block, length)
        totals.append(products.total())
    assert_allclose(*totals, atol=1e-9)


@given(lag_sets, st.lists(st.sampled_from([1, 5, 30, 30, 64, 200]), max_size=6), seeds)
def test_segments_and_gaps_match_the_definition_whatever_the_block_size(lags, lengths, seed):
    rng = np.random.default_rng(seed)
    segments = [gappy(rng, length) + 10 * rng.random(3) for length in [*lengths, 90]]
    assert_moments(lagsep.lagged_moments(segments, lags), segments)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spans, "_samples_in_a_read", lambda *_: 64)
        assert_moments(lagsep.lagged_moments(segments, lags), segments)


@given(lag_sets, st.sets(st.integers(1, 149), max_size=12), seeds)
def test_any_chunking_joins_to_the_batch_result(lags, cuts, seed):
    data = gappy(np.random.default_rng(seed), 150, share=0.1)
    parts = [lagsep.lagged_moments(data[a:b], lags) for a, b in pairwise([0, *sorted(cuts), 150])]
    assert_moments(reduce(lagsep.Moments.join, parts), [data])
    assert_moments(reduce(lambda later, earlier: earlier.join(later), parts[::-1]), [data])


def test_pooling_keeps_segments_apart_and_matches_channels_by_name():
    pd = pytest.importorskip("pandas")
    rng = np.random.default_rng(0)
    first, second = gappy(rng, 80), gappy(rng, 50) + 7
    frames = [pd.DataFrame(values, columns=list("abc")) for values in (first, second)]
    pooled = lagsep.lagged_moments(frames[0], 4).pool(
        lagsep.lagged_moments(frames[1][list("cab")], 4)
    )
    assert_moments(pooled, [first, second])
    with pytest.raises(lagsep.LagsepError, match="one unbroken segment"):
        pooled.join(pooled)
    with pytest.raises(lagsep.LagsepError, match="different lags: 1-4 and 1-5"):
        pooled.pool(lagsep.lagged_moments(frames[0], 5))


def test_saved_moments_still_join(tmp_path):
    data = gappy(np.random.default_rng(1), 200)
    lagsep.lagged_moments(data[:70], 6).save(tmp_path / "first.npz")
    assert_moments(
        lagsep.load(tmp_path / "first.npz").join(lagsep.lagged_moments(data[70:], 6)), [data]
    )


@pytest.mark.parametrize(
    ("lags", "layout"),
    [([1, 700], np.asfortranarray), (60, np.ascontiguousarray), (60, np.float32)],
)
def test_long_recordings_are_exact_and_do_not_depend_on_the_threads(lags, layout):
    data = layout(np.random.default_rng(2).standard_normal((70_001, 34)) + 50)
    with threadpool_limits(2):
        moments = lagsep.lagged_moments(data, lags)
    centred = data - data.mean(axis=0, dtype=np.float64)
    lag = moments.lags[-1]
    expected = centred[:-lag].T @ centred[lag:] / (len(data) - lag)
    assert_allclose(moments.lagged[-1], (expected + expected.T) / 2, atol=1e-13)
    with threadpool_limits(1):
        assert_allclose(lagsep.lagged_moments(data, lags).products, moments.products, atol=1e-9)


def test_a_sliceable_is_read_once_in_blocks():
    data, reads = np.random.default_rng(3).standard_normal((600_000, 3)), []

    class Counting:
        shape = data.shape

        def __getitem__(self, index):
            reads.append(len(data[index]))
            return data[index]

    with pytest.warns(lagsep.LagsepWarning, match="told apart"):
        lagsep.separate(Counting(), method="sobi")
    assert len(data) <= sum(reads) < 1.01 * len(data)
    assert max(reads) < len(data) / 2


def test_tiny_segments_are_not_padded_for_a_long_one(monkeypatch):
    rng, widths, allocate = np.random.default_rng(5), [], centring.empty_block
    segments = [gappy(rng, length) for length in [3, 2] * 50 + [900, 40]]
    monkeypatch.setattr(centring, "empty_block", lambda x, n: widths.append(n) or allocate(x, n))
    assert_moments(lagsep.lagged_moments(segments, [1, 2, 30, 800]), segments)
    assert sum(widths) < 3 * sum(map(len, segments))


@pytest.mark.parametrize("rows", [5, slice(5, None, 700)], ids=["one", "eight"])
def test_moments_warn_of_glitches_that_they_cannot_leave_out(rows):
    data = np.random.default_rng(4).standard_normal((5000, 2))
    data[rows, 1] = 100
    with pytest.warns(lagsep.LagsepWarning, match="much of the variance of ch1"):
        lagsep.lagged_moments(data, 3)


@pytest.mark.parametrize(
    ("samples", "height", "warns"), [(1200, 22, True), (2000, 15, False), (50_000, 30, False)]
)
def test_they_warn_of_a_sample_that_is_far_out_and_holds_much_variance(samples, height, warns):
    data = np.random.default_rng(4).standard_normal((samples, 2))
    data[5, 1] = height
    with warnings.catch_warnings(record=True, action="always") as caught:
        lagsep.lagged_moments(data, 3)
    assert bool(caught) == warns


def test_an_error_in_any_thread_reaches_the_caller():
    assert parallel_map(abs, range(-20, 0)) == list(range(20, 0, -1))
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda n: 1 / n, range(-20, 20))


@pytest.mark.parametrize(
    ("lags", "expected"),
    [
        (3, (1, 2, 3)),
        (np.int64(2), (1, 2)),
        ([5, 2], (5, 2)),
        (np.array([1.0, 4.0]), (1, 4)),
        (range(2, 9, 3), (2, 5, 8)),
        ("3", (1, 2, 3)),
        ("3,", (3,)),
        ("1-3, 10", (1, 2, 3, 10)),
        ("1,10-55/10,51", (1, 10, 20, 30, 40, 50, 51)),
        ("2..4", (2, 3, 4)),
        ("30ms", (1, 2, 3)),
        (["10 ms", "0.5s"], (1, 50)),
        ("20ms-40ms", (2, 3, 4)),
        (np.timedelta64(20, "ms"), (1, 2)),
    ],
)
def test_ways_to_give_lags(lags, expected):
    assert resolve_lags(lags, 100.0) == expected
    assert resolve_lags(describe_lags(expected), None) == expected


@pytest.mark.parametrize(
    ("lags", "message"),
    [
        (0, "Lag 0 is not positive"),
        ([1, -2], "Lag -2 is not positive"),
        ("-2", "Lag -2 is not positive"),
        ([1, 2.5], "Lag 2.5 is neither"),
        ([1, np.nan], "Lag nan is neither"),
        (True, "Lag True is neither"),
        (None, "Lag None is neither"),
        ("long", "Lag long is neither"),
        ([3, 1, 3], "Lag 3 is given more than once"),
        ([], "No lags"),
        ("5-2", "backwards"),
        ("40ms", "sampling rate is not known"),
        (10**5, "limit of 20,000"),
        ([10**400], "limit of 1,000,000"),
    ],
)
def test_bad_lags_are_named(lags, message):
    with pytest.raises(lagsep.LagsepError, match=message):
        resolve_lags(lags, None)


def test_working_memory_is_used_again_only_when_no_view_of_it_is_left():
    like = np.empty(0)
    first = scratch((100, 1000), like)
    address, view = first.ctypes.data, first.T[5:]
    del first
    assert not np.shares_memory(view, held := scratch((100, 1000), like))
    del view
    assert scratch((90, 1000), like).ctypes.data == address != held.ctypes.data
