import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import lagsep
from lagsep import ACDC, AMUSE, SOBI, TDSEP, LagsepError, LagsepWarning, simulate
from lagsep.metrics import minimum_distance_index

MIXING = np.eye(5) + 0.3 * simulate.mixing_matrix(5, rng=0)
SOURCES = [simulate.ARMA(ar) for ar in (0.85, 0.55, 0.2, -0.3, -0.7)]
DATA = simulate.mixture(SOURCES, 5_000, MIXING, rng=0).data + np.arange(5)
NAMES = list("abcde")


def in_chunks(estimator, data, cuts):
    edges = range(0, len(data), cuts) if isinstance(cuts, int) else [0, *cuts]
    for start, stop in pairwise([*edges, len(data)]):
        estimator.partial_fit(data[start:stop])
    return estimator


def assert_same_fit(estimator, expected):
    found = estimator.separation_
    assert (found.lags, found.n_samples) == (expected.lags, expected.n_samples)
    assert found.channel_names == expected.channel_names
    assert_allclose(estimator.mixing_, expected.mixing, atol=1e-5)
    assert_allclose(estimator.components_, expected.unmixing, atol=1e-5)
    assert_allclose(estimator.mean_, expected.mean, rtol=1e-12, atol=1e-10)


def changed(rows, columns, value):
    data = DATA.copy()
    data[rows, columns] = value
    return data


def timed_frame(library=pd, jumps=()):
    time = np.arange(len(DATA)) / 250 + 60 * np.searchsorted(jumps, range(len(DATA)), "right")
    return library.DataFrame({"time": time, **dict(zip(NAMES, DATA.T, strict=True))})


@pytest.mark.filterwarnings("ignore::lagsep.errors.LagsepWarning")  # Its data are white noise.
@pytest.mark.parametrize("kind", [SOBI, TDSEP, AMUSE, ACDC])
def test_conforms_to_scikit_learn(kind):
    check_estimator(kind(), on_skip=None)


@pytest.mark.parametrize(
    ("estimator", "arguments"),
    [
        (SOBI(), {}),
        (
            SOBI(3, lags=[1, 4], method="sobi-def"),
            {"n_components": 3, "lags": [1, 4], "method": "sobi-def"},
        ),
        (SOBI(lags="40ms", sampling_rate=100, options={"solver": "jacobi"}), {"lags": 4}),
        (SOBI(method="mle"), {"method": "mle"}),
        (TDSEP(lags=[1, 3], method="tdsep-avg"), {"lags": [1, 3], "method": "tdsep-avg"}),
        (AMUSE(), {"method": "amuse"}),
        (ACDC(), {"method": "acdc"}),
    ],
)
def test_fit_and_partial_fit_are_separate(estimator, arguments):
    expected, fitted = (
        lagsep.separate(DATA, **{"method": "sobi", **arguments}),
        clone(estimator).fit(DATA),
    )
    assert_same_fit(fitted, expected)
    assert_same_fit(in_chunks(clone(estimator), DATA, 700), expected)
    assert_allclose(fitted.transform(DATA), expected.sources(DATA), atol=1e-4)
    assert fitted.n_iter_ == fitted.separation_.n_iter


AWKWARD = {
    "units": DATA * [1e-13, 1e-5, 1e3, 1, 1],
    "offset": DATA + 1e9,
    "float32": DATA.astype(np.float32),
    "int16": (DATA * 3000).astype(np.int16),
    "duplicate": DATA[:, [0, 1, 2, 3, 4, 0]],
    "average reference": np.column_stack([DATA, -DATA.sum(axis=1)]),
    "constant": np.column_stack([DATA, np.full(len(DATA), 0.1)]),
    "absent channel": np.column_stack([np.full(len(DATA), np.nan), DATA]),
    "late channel": changed(slice(1_500), 2, np.nan),
    "long gap": changed(slice(1_500), slice(None), np.nan),
    "scattered gaps": changed(slice(7, None, 100), 1, np.nan),
    "masked": np.ma.masked_equal(changed(slice(300, 500), 1, 999.0), 999.0),
    "one channel": DATA[:, :1],
    "list of rows": DATA.tolist(),
}


@pytest.mark.parametrize("data", AWKWARD.values(), ids=AWKWARD)
def test_awkward_arrays_are_as_in_separate(data):
    expected = lagsep.separate(data, 10)
    for estimator in (SOBI(lags=10).fit(data), in_chunks(SOBI(lags=10), data, 333)):
        assert_allclose(estimator.transform(data), expected.sources(data), atol=1e-4)
        assert len(estimator.separation_.notes) == len(expected.notes)
        assert estimator.separation_.n_samples == expected.n_samples


@settings(max_examples=15)
@given(st.sets(st.integers(1, 4_999), max_size=12), st.sampled_from(["auto", 10, [1, 3, 1_200]]))
def test_any_chunking_equals_fit(cuts, lags):
    data = changed([0, 1, 999, 1_000, 2_500, 4_999], 3, np.nan)
    assert_same_fit(
        in_chunks(SOBI(lags=lags), data, sorted(cuts)), lagsep.separate(data, lags, "sobi")
    )


def test_single_rows_from_a_reused_buffer():
    estimator, buffer = SOBI(), np.empty((1, 5))
    for index, buffer[0] in enumerate(DATA[:2_100]):
        estimator.partial_fit(buffer)
        if index == 2:
            assert not hasattr(estimator, "mixing_")
            with pytest.raises(NotFittedError, match="more samples than channels"):
                estimator.transform(DATA)
        if index == 1_500:
            assert_same_fit(estimator, lagsep.separate(DATA[:1_501], method="sobi"))
            estimator = pickle.loads(pickle.dumps(estimator))
    assert_same_fit(estimator, lagsep.separate(DATA[:2_100], method="sobi"))


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("cuts", [[1, 2, 4, 7, 1_000, 1_001, 2_000, 4_999], [], 250])
def test_chunks_of_a_frame_keep_its_clock(library, cuts):
    frame = timed_frame(library, jumps=[2_000, 2_600, 2_900])
    expected = lagsep.separate(frame, "40ms")
    assert_same_fit(SOBI(lags="40ms").fit(frame), expected)
    estimator = in_chunks(SOBI(lags="40ms"), frame, cuts)
    assert_same_fit(estimator, expected)
    assert_allclose(estimator.transform(frame[:1]), expected.sources(DATA[:1]), atol=1e-4)


def test_a_jump_in_time_just_before_the_last_few_rows_is_seen():
    frame = timed_frame(jumps=[4_999])
    assert_same_fit(in_chunks(SOBI(), frame, [4_999]), lagsep.separate(frame, method="sobi"))


def test_chunks_with_dates_for_an_index():
    frame = pd.DataFrame(DATA, pd.date_range("2020", periods=5_000, freq="4ms"), NAMES)
    frame = frame.drop(frame.index[2_000:2_100])
    assert_same_fit(
        in_chunks(SOBI(), frame, [1, 3, 2_000, 2_001]), lagsep.separate(frame, method="sobi")
    )


@pytest.mark.parametrize("library", [pd, pl])
def test_columns_are_matched_by_name(library):
    frame = timed_frame(library)
    shuffled, estimator = frame[[*"edcba", "time"]], SOBI().fit(frame)
    assert_array_equal(estimator.feature_names_in_, ["time", *NAMES])
    assert_allclose(estimator.transform(shuffled), estimator.transform(DATA), atol=1e-12)
    with pytest.raises(LagsepError, match="no channel 'e'"):
        estimator.transform(frame[NAMES[:4]])
    chunked = SOBI().partial_fit(frame[:500])
    with pytest.raises(LagsepError, match="no channel 'time'"):
        chunked.partial_fit(frame[NAMES])
    assert_same_fit(chunked.partial_fit(shuffled[500:]), estimator.separation_)
    assert not hasattr(estimator.fit(DATA), "feature_names_in_")


def test_epochs_and_segments():
    epochs = DATA.reshape(100, 50, 5) + np.random.default_rng(0).normal(0, 10, (100, 1, 5))
    for data in (epochs, list(epochs)):
        estimator = SOBI().fit(data)
        assert minimum_distance_index(estimator.components_, MIXING) < 0.1
        assert_allclose(estimator.inverse_transform(estimator.transform(data)), data, atol=1e-10)
        assert_same_fit(in_chunks(SOBI(), data, [1, 2, 40]), estimator.separation_)


def test_a_refused_chunk_leaves_no_trace():
    estimator = SOBI().partial_fit(DATA[:1_200])
    for stop in (1_210, 5_000):
        with pytest.raises(LagsepError, match="ch2 is infinite at sample 3"):
            estimator.partial_fit(changed(1_203, 2, np.inf)[1_200:stop])
    with pytest.raises(LagsepError, match="4 features"):
        estimator.partial_fit(DATA[:9, :4])
    assert_same_fit(estimator.partial_fit(DATA[1_200:]), lagsep.separate(DATA, method="sobi"))


def test_glitches_are_left_out_by_fit_and_warned_of_by_partial_fit():
    data = changed(2_000, 1, 1e4)
    assert SOBI().fit(data).separation_.glitches == [2_000]
    for cuts in (100, [2_000, 2_001], []):
        with pytest.warns(LagsepWarning, match="much of the variance of ch1"):
            in_chunks(SOBI(), data, cuts)
    estimator = in_chunks(SOBI(), data[:2_001], [2_000])
    with pytest.warns(LagsepWarning) as caught:
        estimator.transform(DATA)
    assert "much of the variance of ch1" in str(caught[0].message)


@pytest.mark.parametrize(
    ("estimator", "data", "message"),
    [
        (SOBI(), DATA.T, "transpose"),
        (SOBI(lags=0), DATA[:9], "Lag 0"),
        (SOBI(method="sobbi"), DATA[:9], "Unknown method"),
    ],
)
def test_bad_requests_are_refused_at_once(estimator, data, message):
    for fit in (estimator.fit, estimator.partial_fit):
        with pytest.raises(LagsepError, match=message):
            fit(data)


def test_partial_fit_refuses_methods_that_need_samples():
    with pytest.raises(LagsepError, match="Use fit"):
        TDSEP(method="tdsep-hybrid").partial_fit(DATA[:9])


@pytest.mark.parametrize(
    "data",
    [DATA, timed_frame(), timed_frame(jumps=[4_000]), changed(70, 1, 1e4)],
    ids=["array", "frame", "jump at the cut", "glitch"],
)
def test_partial_fit_goes_on_from_fit(data):
    estimator = SOBI().fit(data[:4_000]).partial_fit(data[4_000:])
    assert_same_fit(estimator, lagsep.separate(data, method="sobi"))


def test_what_a_short_fit_decided_stands_in_partial_fit():
    data = np.c_[DATA, np.where(np.arange(len(DATA)) % 3, np.nan, DATA[:, 0])]
    estimator = SOBI().fit(data[:1_500])
    lags = estimator.separation_.lags
    assert_same_fit(estimator.partial_fit(data[1_500:]), lagsep.separate(data, lags, "sobi"))


def test_pipeline_with_named_output():
    frame = pd.DataFrame(changed(9, 2, np.nan), 10 + np.arange(len(DATA)), NAMES)
    pipeline = make_pipeline(StandardScaler(), SOBI()).set_output(transform="pandas")
    sources = pickle.loads(pickle.dumps(pipeline.fit(frame))).transform(frame)
    assert list(sources) == list(pipeline.get_feature_names_out()) == [f"sobi{n}" for n in range(5)]
    assert sources.index.equals(frame.index)
    assert sources.loc[19].isna().all()
    restored = pipeline.inverse_transform(sources.iloc[10:, ::-1])
    assert_allclose(restored, DATA[10:], atol=1e-10)
    assert SOBI(2).set_output(transform="polars").fit_transform(DATA).columns == ["sobi0", "sobi1"]


def test_inference_on_a_fit_made_in_chunks():
    chunked, whole = in_chunks(SOBI(), DATA, 900).separation_, lagsep.separate(DATA, method="sobi")
    errors = [lagsep.infer(fit, DATA).standard_errors for fit in (chunked, whole)]
    assert_allclose(*errors, rtol=1e-3)
