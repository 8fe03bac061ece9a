import re
import tracemalloc
from dataclasses import replace

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import lagsep
from lagsep import plot
from lagsep.plot.blocks import blocks, centred_blocks
from lagsep.plot.envelope import Envelope
from lagsep.plot.head import Head
from lagsep.plot.weighting import Weights
from lagsep.plot.welch import Welch
from lagsep.recording import as_recording
from lagsep.recording.positions import standard_positions

matplotlib.use("agg")

NAMES = [r"$\x$", "_a", "<script>"]
MIXING = np.array([[1.0, 0, 0], [0.5, 1, 0], [0.4, -0.6, 1]])


def autoregressions(coefficients, n_samples):
    noise = np.random.default_rng(0).standard_normal((len(coefficients), n_samples))
    rows = [
        lfilter([(1 - a**2) ** 0.5], [1, -a], e) for a, e in zip(coefficients, noise, strict=True)
    ]
    return np.column_stack(rows)


def labels(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def data():
    values = autoregressions([0.9, 0.4, -0.2], 20_000) @ MIXING.T * [1e-13, 1, 1e3]
    return pd.DataFrame(values, columns=NAMES).assign(flat=0.1)


@pytest.fixture(scope="module")
def fit(data):
    return lagsep.separate(data, lags=5, sampling_rate=100)


@pytest.fixture(scope="module")
def pattern(fit, data):
    return lagsep.infer(fit, data).select_pattern()


@given(st.integers(1, 300), st.integers(1, 40), st.integers(2, 50), st.integers(0, 99))
def test_envelope_matches_brute_force(n_samples, bins, block, seed):
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((n_samples, 2))
    values[rng.random(n_samples) < 0.3] = np.nan
    segments = np.sort(rng.integers(0, n_samples + 1, 6)).reshape(3, 2)
    segments = segments[segments[:, 1] > segments[:, 0]]
    start = int(rng.integers(n_samples))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lagsep.recording.base.BLOCK_VALUES", block)
        recording = replace(as_recording(values), segments=segments)
        found = Envelope(2, start, n_samples, bins).over(blocks(recording, start, n_samples))

    inside = np.array([any(a <= row < b for a, b in segments) for row in range(n_samples)])
    kept = pd.DataFrame(np.where(inside[:, None], values, np.nan)[start:])
    groups = kept.groupby(np.repeat(np.arange(len(found.edges) - 1), np.diff(found.edges)))
    np.testing.assert_array_equal(found.low, groups.min().T)
    np.testing.assert_array_equal(found.high, groups.max().T)


@pytest.mark.parametrize("damage", ["none", "gaps", "epochs"])
def test_spectra_and_autocorrelations_match_theory(damage):
    values = autoregressions([0.8, -0.5], 240_000)
    rng = np.random.default_rng(1)
    if damage == "gaps":
        values[rng.random(len(values)) < 0.01] = np.nan
    elif damage == "epochs":
        values = values.reshape(-1, 1000, 2) + 100 * rng.standard_normal((240, 1, 2))
    fit = lagsep.separate(values, lags=3, sampling_rate=200)

    for line, a in zip(plot.spectra(fit, values).lines, [0.8, -0.5], strict=True):
        hertz, decibels = line.get_data()
        exact = 2 / 200 * (1 - a**2) / np.abs(1 - a * np.exp(2j * np.pi * hertz / 200)) ** 2
        errors = (decibels - 10 * np.log10(exact))[2:]
        assert abs(errors.mean()) < 0.2
        assert np.abs(errors).max() < 1.2
    ax = plot.autocorrelations(fit, values, longest_lag=10)
    for line, a in zip(ax.lines, [0.8, -0.5], strict=True):
        np.testing.assert_allclose(line.get_xdata(), 5 * np.arange(11))
        np.testing.assert_allclose(line.get_ydata(), a ** np.arange(11), atol=0.03)
    assert "(ms)" in ax.get_xlabel()


def test_short_segments_are_centred_exactly_and_a_long_one_gets_no_step(monkeypatch):
    monkeypatch.setattr("lagsep.recording.base.BLOCK_VALUES", 100)
    rng = np.random.default_rng(0)
    parts = [rng.standard_normal((size, 1)) + 50 * size for size in (70, 70, 20, 450, 90)]
    found = [block.values[0] for block in centred_blocks(as_recording(parts), 0, 700)]
    means = [part[:100].mean() for part in parts]
    expected = [part[:, 0] - mean for part, mean in zip(parts, means, strict=True)]
    np.testing.assert_allclose(np.concatenate(found), np.concatenate(expected), atol=1e-9)


def test_no_lag_crosses_a_seam():
    epochs = np.tile([1.0, -1.0], (200, 4))[..., None]
    values = Welch.of(as_recording(epochs), longest_lag=8).autocorrelations(8)[0]
    np.testing.assert_allclose(values[:4], [1, -1, 1, -1])
    assert np.isnan(values[8])


def test_memory_does_not_grow_with_the_recording():
    rows = np.random.default_rng(0).standard_normal((1 << 19, 4))
    recording = lagsep.Recording.from_reader(lambda a, b: rows[: b - a], (4_000_000, 4))
    tracemalloc.start()
    Welch.of(recording)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 4 * recording.n_samples / 4


def test_a_spike_survives_in_a_long_recording(fit, data):
    long = np.tile(data.to_numpy(), (10, 1))
    long[123_457] += 50 * fit.mixing[:, 1]
    ax = plot.sources(fit, long, 1)
    times, heights = ax.collections[0].get_segments()[0].T
    assert len(times) <= 4000
    assert ax.get_xlabel() == "time (min)"
    assert 60 * times[np.argmin(heights)] == pytest.approx(1234.57, abs=1)
    assert np.median(heights) - heights.min() > 0.7


def test_removal_draws_the_cleaned_samples(fit, data):
    ax = plot.removal(fit, data, [0], channels=["_a"], start=2, stop=5)
    before, after = (lines.get_segments()[0][::2] for lines in ax.collections[:2])
    np.testing.assert_allclose(before[:, 0], np.arange(200, 500) / 100)
    scale = np.polyfit(data["_a"][200:500], before[:, 1], 1)
    cleaned = fit.remove(data, [0])["_a"][200:500]
    np.testing.assert_allclose(after[:, 1], np.polyval(scale, cleaned), atol=1e-9)


def test_removal_gives_eeg_in_microvolts():
    data = 1e-5 * autoregressions([0.9, 0.3, -0.5], 2000) @ MIXING.T
    volts = replace(lagsep.recording.as_recording(data), units=["V"] * 3)
    ax = plot.removal(lagsep.separate(volts), volts, [0], channels=["ch0"])
    size, unit = labels(ax.child_axes[0].yaxis)[0].split()
    assert unit == "µV"
    assert float(size) == pytest.approx(1e6 * np.ptp(data[:, 0]), rel=0.05)


def test_mixing_is_free_of_units_and_marks_the_zeros(pattern):
    ax = plot.mixing(pattern)
    exact = MIXING / np.linalg.norm(MIXING, axis=1, keepdims=True)
    np.testing.assert_allclose(np.abs(ax.images[0].get_array()), np.abs(exact), atol=0.05)
    assert {(y, x) for x, y in ax.lines[0].get_xydata()} == {(0, 1), (0, 2), (1, 2)}
    assert [line.get_label() for line in ax.lines] == ["negligible"]
    by_criterion = plot.mixing(pattern.inference.select_pattern("bic"))
    assert [line.get_label() for line in by_criterion.lines] == ["zero"]


@pytest.fixture(scope="module")
def confused():
    """Two white sources that cannot be told apart, and that both miss the first channel."""
    data = autoregressions([0.9, 0.0, 0.0], 20_000) @ MIXING.T
    with pytest.warns(lagsep.LagsepWarning):
        return lagsep.infer(lagsep.separate(data, lags=5), data)


def test_unknown_verdicts_are_marked_and_a_group_s_are_sharp(confused):
    (unknown,) = plot.mixing(confused).lines
    assert unknown.get_label() == "unknown"
    assert sorted(unknown.get_xdata()) == [1, 1, 1, 2, 2, 2]
    assert plot.weights(confused, 1).get_legend().texts[0].get_text() == "unknown"
    dashes = [lines.get_linestyle()[0][1] for lines in plot.reach(confused).collections]
    assert [dash is not None for dash in dashes] == [False, True, True]

    together = plot.mixing(confused, groups=confused.groups)
    assert labels(together.xaxis) == ["1+2"]
    assert together.lines[0].get_xydata().tolist() == [[0, 0]]
    (lines,) = plot.reach(confused, groups=confused.groups).collections
    assert [line[-1, 1].round() for line in lines.get_segments()] == [1, 2]


def test_long_names_stay_distinct(data):
    names = [f"laboratory/bench/{place}/amplifier/output" for place in ("A", "B", "C")]
    fit = lagsep.separate(data[NAMES].set_axis(names, axis=1), lags=3)
    assert len(set(labels(plot.mixing(fit).yaxis))) == 3


def test_reach_has_no_line_at_a_zero(pattern):
    lines = plot.reach(pattern).collections
    assert [[line[-1, 1].round() for line in c.get_segments()] for c in lines] == [
        [0, 1, 2],
        [1, 2],
        [2],
    ]


def test_reach_prefers_trusted_components():
    data = autoregressions([0.9, -0.8, *[0.0] * 8], 3000)
    with pytest.warns(lagsep.LagsepWarning):
        many = lagsep.separate(data, lags=3)
    assert labels(plot.reach(many).yaxis) == ["component 0", "component 1"]


def test_weights_show_the_intervals():
    data = autoregressions([0.9, 0.4, -0.2], 3000) @ MIXING.T
    inference = lagsep.infer(lagsep.separate(data, lags=3), data)
    drawn = plot.weights(inference, 1, level=0.9).collections
    bars = np.concatenate([lines.get_segments() for lines in drawn])
    bars = bars[np.argsort(bars[:, 0, 1])]
    np.testing.assert_allclose(bars[..., 0].T, np.array(inference.confidence_interval(0.9))[..., 1])


def test_volts_get_a_prefix():
    data = autoregressions([0.9, 0.4, -0.2], 3000) @ MIXING.T * 2e-5
    fit = lagsep.separate(replace(as_recording(data), units=["V"] * 3), lags=3)
    ax = plot.weights(fit, 0)
    assert ax.get_xlabel() == "weight (µV)"
    np.testing.assert_allclose(ax.lines[1].get_xdata(), 1e6 * fit.mixing[:, 0])


def test_names_stay_text_on_the_axes_given(fit, data, pattern):
    figure, axes = plt.subplots(1, 4)
    drawn = [
        plot.mixing(fit, ax=axes[0]),
        plot.weights(pattern, 2, ax=axes[1]),
        plot.removal(fit, data, 0, stop=1, ax=axes[2]),
        plot.reach(pattern, ax=axes[3]),
    ]
    figure.canvas.draw()  # As a formula, the first name would be a syntax error here.
    assert drawn == list(axes)
    assert plt.get_fignums() == [figure.number]
    for ax in (*axes[:3], axes[3].child_axes[0]):
        assert labels(ax.yaxis) == NAMES


@pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")
@pytest.mark.parametrize("count", [1, 70])
def test_one_component_and_many_draw(count):
    data = autoregressions(np.linspace(-0.9, 0.9, count), 600)
    fit = lagsep.separate(data, lags=2, max_iter=5)
    axes = plt.subplots(1, 3)[1]
    for draw, ax in zip((plot.sources, plot.spectra, plot.autocorrelations), axes, strict=True):
        draw(fit, data, ax=ax)
    axes[0].figure.canvas.draw()
    largest = sorted(np.argsort(-fit.shares.mean(axis=0))[:64])
    assert labels(axes[0].yaxis) == list(map(str, largest))
    assert len(axes[1].lines) == (count == 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit, data: plot.sources(fit, data, [3]), "no component 3"),
        (lambda fit, data: plot.spectra(fit, data, []), "no component was chosen"),
        (lambda fit, data: plot.sources(fit, data, start=300), "from 0 to 200 s"),
        (lambda fit, data: plot.autocorrelations(fit, data, longest_lag=0), "longest lag"),
        (lambda fit, data: plot.removal(fit, data, 0, channels=["Cz"]), "no channel 'Cz'"),
        (lambda fit, data: plot.mixing(fit.mixing), "not ndarray"),
        (lambda fit, data: plot.sources(fit, lagsep.lagged_moments(data, 2)), "needs the samples"),
        (lambda fit, data: plot.scalp(fit), "positions"),
        (lambda fit, data: plot.reach(fit, groups=[[0, 1]]), "need error bars"),
    ],
)
def test_bad_requests_open_no_figure(fit, data, call, message):
    with pytest.raises(lagsep.LagsepError, match=message):
        call(fit, data)
    assert not plt.get_fignums()


def test_standard_positions_agree_with_a_cap_makers():
    mne = pytest.importorskip("mne")
    cap = mne.channels.make_standard_montage("easycap-M1").get_positions()["ch_pos"]
    x, y, z = np.array(list(cap.values())).T
    # This cap has Fpz, T7 and Oz at 92 degrees from the top, where the system has them at 72.
    radius = 0.8 * np.degrees(np.arctan2(np.hypot(x, y), z)) / 92
    expected = radius * np.exp(1j * np.arctan2(y, x))
    errors = np.abs(standard_positions(list(cap)) @ [1, 1j] - expected)
    assert errors.max() < 0.07  # Neighbours are 0.2 apart.


def test_names_as_files_spell_them():
    plain = standard_positions(["Fp1", "Cz", "T7", "P8", "FCC3h"])
    spelled = standard_positions(["EEG FP1-REF", "Cz..", "T3", " t6-A1", "fcc3h", "Fpz-Cz", "EOG1"])
    np.testing.assert_array_equal(spelled[:5], plain)
    assert np.isnan(spelled[5:]).all()
    assert np.isnan(standard_positions([f"P{number}" for number in range(1, 9)])).all()


def test_a_scalp_map_has_the_nose_up_and_the_left_on_the_left():
    names = ["Fp1", "Fp2", "F7", "F8", "Cz", "P7", "P8", "Oz"]
    data = pd.DataFrame(autoregressions(np.linspace(0.9, -0.8, 8), 4000), columns=names)
    fit = lagsep.separate(data, lags=3)
    number = int(np.argmax(np.abs(fit.mixing[names.index("F7")])))
    values = np.abs(plot.scalp(fit, number).axes[0].images[0].get_array())
    x, y = Head.of(Weights.of(fit)).positions[names.index("F7")]
    row, column = int(32 * (1 - y)), int(32 * (1 + x))
    assert max(row, column) < 32
    assert values[row, column] > 0.9 > 4 * max(values[-1 - row, column], values[row, -1 - column])


def test_a_component_off_the_head_has_a_pale_map():
    names = ["Fp1", "Fp2", "F7", "F8", "Cz", "P7", "P8", "chest"]
    mixing = np.eye(8)
    mixing[:7, 7] = 0.05
    data = pd.DataFrame(autoregressions(np.linspace(0.9, -0.8, 8), 8000) @ mixing.T, columns=names)
    fit = lagsep.separate(data, lags=3)
    strongest = np.array([np.abs(ax.images[0].get_array()).max() for ax in plot.scalp(fit).axes])
    off_head = np.arange(8) == np.argmax(np.abs(fit.mixing[7]))
    assert strongest[off_head] < 0.2
    assert strongest[~off_head].min() > 0.9


def test_maps_are_scipy_s_thin_plate_splines():
    from scipy.interpolate import RBFInterpolator

    names = ["Fp1", "Fp2", "F7", "F8", "Cz", "P7", "P8", "Oz"]
    mixing = np.random.default_rng(0).standard_normal((8, 8))
    data = pd.DataFrame(autoregressions(np.linspace(0.9, -0.8, 8), 4000) @ mixing, columns=names)
    fit = lagsep.separate(data, lags=3)
    head = Head.of(Weights.of(fit))
    axis = np.linspace(-0.9, 0.9, 10)
    grid = np.stack(np.meshgrid(axis, -axis), axis=-1).reshape(-1, 2)
    spline = RBFInterpolator(head.positions, fit.mixing[:, 0] / np.abs(fit.mixing[:, 0]).max())
    np.testing.assert_allclose(head.maps([0], 10).ravel(), spline(grid).clip(-1, 1), atol=1e-3)


def test_notebook_tables_hold_the_summary_as_text(fit, pattern):
    for result, tables in [(fit, 1), (pattern.inference, 2), (pattern, 1)]:
        html = result._repr_html_()
        assert html.count("<tr>") == 4 * tables
        assert "&lt;script&gt;" in html
        assert "<script" not in html
    cells = re.findall(r"<td[^>]*>([^<]*)", pattern._repr_html_())
    assert cells[:2] == [NAMES[0], f"{pattern.mixing[0, 0]:.3g}"]


def test_a_separation_as_a_tidy_frame(fit):
    frame = fit.to_frame()
    assert list(frame) == ["channel", "component", "estimate", "share"]
    wide = frame.pivot(index="channel", columns="component", values="estimate")
    np.testing.assert_array_equal(wide.loc[NAMES], fit.mixing[:3])
    np.testing.assert_allclose(frame.groupby("channel")["share"].sum(), 1)


def test_the_rows_that_a_fit_left_out_are_drawn_in_another_recording():
    own, other = np.split(autoregressions([0.9, 0.3, -0.6], 3000) @ MIXING.T, 2)
    own[700, 1] = 1e4
    fit = lagsep.separate(own, 5)

    def gaps(data):
        line = plot.sources(fit, data, 0).collections[0].get_paths()[0].vertices
        return np.unique(line[np.isnan(line[:, 1]), 0]).tolist()

    assert gaps(own) == gaps(own[:1000]) == fit.glitches == [700]
    assert gaps(other) == []


@pytest.mark.parametrize("draw", [plot.sources, plot.spectra, plot.autocorrelations, plot.removal])
def test_another_kind_of_result_is_refused_by_name(draw):
    data = autoregressions([0.9, -0.6], 2000)
    with pytest.raises(lagsep.LagsepError, match="Expected a Separation, not Inference"):
        draw(lagsep.infer(lagsep.separate(data, 5), data), data, 0)
