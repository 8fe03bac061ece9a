"""What the report's source holds, and what it costs to write."""

import base64
import html
import io
import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import lagsep
from lagsep import simulate
from lagsep.labels.beats import beats
from lagsep.plot.blocks import blocks
from lagsep.recording import as_recording
from lagsep.report import digest, rows
from lagsep.report.commands import typed
from lagsep.report.stretches import Events

pytestmark = pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")


def words(page, start, stop):
    """The text between two marks in a page's source."""
    part = page.partition(start)[2].partition(stop)[0]
    return " ".join(html.unescape(re.sub("<[^>]*>", "", part)).split())


def listed(page):
    return [int(number) for number in re.findall(r'class="row" id="component(\d+)', page)]


def findings(page):
    return words(page, '<section id="findings">', "</section>")


def pulses(times, rate, seconds):
    distance = (np.arange(rate * seconds)[:, None] / rate - times) / 0.015
    return 8 * (distance * np.exp(-(distance**2))).sum(axis=1)


@pytest.mark.parametrize("method", ["sobi", "amuse", "mle"])
def test_the_python_calls_reproduce_the_run(report, data, method):
    data = data.copy()
    data.iloc[100, 0] = 500
    fit = lagsep.separate(data, method=method, n_components=2, keep_glitches=True)
    pattern = lagsep.infer(fit, data).select_pattern(5, alpha=0.2, modified=True, tolerance=0.3)
    calls = report(data, fit, pattern=pattern).partition("<pre>")[2].partition("</pre>")[0]
    exec(html.unescape(calls), found := {"lagsep": lagsep, "data": data})
    np.testing.assert_allclose(found["fit"].mixing, fit.mixing, rtol=1e-4)
    assert found["pattern"].headline() == pattern.headline()
    assert found["pattern"].to_frame()["verdict"].equals(pattern.to_frame()["verdict"])


def test_the_top_says_what_was_left_out_and_what_is_doubtful(report, mixing):
    rng = np.random.default_rng(0)
    walk = np.convolve(rng.standard_normal(5009), np.ones(10), "valid")
    sources = np.column_stack([walk, rng.standard_normal((5000, 2))])
    data = pd.DataFrame(sources @ mixing.T, columns=list("abc")).assign(flat=0.1)
    fit = lagsep.separate(data, sampling_rate=100)
    page = report(data, fit, pattern=lagsep.infer(fit, data).select_pattern())
    top = words(page, "<header>", "</header>")
    assert "3 components found in 3 channels of 5,000 samples (50 s at 100 Hz)" in top
    assert "constant: flat" in top
    assert "Component 0 is well separated" in top
    assert "Components 1 and 2 are not reliably separated" in top


def test_a_misfit_is_said_first_and_grades_are_the_fit_s(report):
    data = simulate.mixture(5, 20_000, rng=0).data[:, :3]
    fit = lagsep.separate(data)
    page = report(data, fit, inference=lagsep.infer(fit, data))
    assert words(page, '<p id="cause" class="warning">', "</p>") == fit.diagnostics.cause
    assert page.index('id="cause"') < page.index('id="trust"')
    assert re.findall(r'data-kinds="all (\w+)', page) == fit.diagnostics.grades


def test_each_player_holds_its_own_source_s_turn_and_says_so(report):
    sources = simulate.mixture("ar4", 240_000, rng=0).sources[:, :2].copy()
    sources[100_000:, 0] *= 0.01
    sources[:140_000, 1] *= 0.01
    data = sources @ np.array([[1, 0.5], [0.4, 1]])
    fit = lagsep.separate(data, sampling_rate=8000)
    page = report(data, fit)
    clips = re.findall('src="data:audio/wav;base64,([^"]*)"', page)
    starts = re.findall(r"An excerpt where it is loudest, ([\d.]+) to", page)
    for clip, start, source in zip(clips, starts, fit.sources(data).T, strict=True):
        samples, rate = soundfile.read(io.BytesIO(base64.b64decode(clip)))
        assert (rate, len(samples)) == (8000, 64_000)
        near = max(round(float(start) * rate) - 400, 0)
        first = near + np.correlate(source[near : near + 2800], samples[:2000]).argmax()
        heard = source[first : first + len(samples)]
        assert np.corrcoef(samples, heard)[0, 1] > 0.9999
        assert heard.std() > 1.4


@given(st.integers(1, 400), st.integers(1, 60), st.integers(1, 20), st.integers(0, 99))
def test_events_are_the_largest_however_the_blocks_fall(n_samples, block, reach, seed):
    rng = np.random.default_rng(seed)
    values = rng.uniform(-1, 1, (n_samples, 2))
    values[rng.random(n_samples) < 0.1] = np.nan
    spikes = rng.permutation(np.arange(rng.integers(n_samples), n_samples, reach + 1))[:3]
    values[spikes] = [[9, 0], [-8, 0], [7, 0]][: len(spikes)]
    events = Events([True, False], 3, reach, n_samples)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lagsep.recording.base.BLOCK_VALUES", 2 * block)
        for some in blocks(as_recording(values), 0, n_samples):
            events.add(some)

    assert [event.sample for event in events.found[0]][: len(spikes)] == spikes.tolist()
    for signals, found in zip([[0, 1], [1]], events.found, strict=True):
        assert np.all(np.diff(sorted(event.sample for event in found)) > reach)
        for event in found:
            around = values[max(event.sample - reach, 0) : event.sample + reach, signals]
            np.testing.assert_array_equal(event.around.values, around.T)


@pytest.mark.parametrize("rate", [1000, 8000])
def test_64_channels_stay_under_5_mb_and_a_long_recording_is_read_once(report, rate):
    short = simulate.mixture(64, digest.BUDGET // 64, rng=0).data
    fit = lagsep.separate(short, method="amuse", sampling_rate=rate)
    inference = lagsep.infer(fit, short)
    size = len(report(short, fit, inference=inference).encode())
    assert size < 5e6

    counts = np.zeros(10 * len(short), int)

    def read(start, stop):
        counts[start:stop] += 1
        return short[np.arange(start, stop) % len(short)]

    long = lagsep.Recording.from_reader(read, (len(counts), 64), seams=[500, 70_000])
    none = lagsep.labels.Findings([()] * 64, [None] * 64, [False] * 64)
    assert len(report(long, fit, inference=inference, findings=none).encode()) < 1.05 * size
    assert counts.max() == 1


def test_a_filter_and_a_dead_channel_cost_no_further_pass(report):
    data = simulate.mixture(4, 40_000, rng=0).data
    data[:, 1] = 0
    fit = lagsep.separate(lagsep.highpass(data, 1, sampling_rate=100))
    counts = []

    def read(start, stop):
        counts.append(stop - start)
        return data[np.arange(start, stop) % len(data)]

    long = lagsep.Recording.from_reader(read, (60 * len(data), 4), sampling_rate=100)
    none = lagsep.labels.Findings([()] * 3, [None] * 3, [False] * 3)
    report(lagsep.highpass(long, 1), fit, findings=none)
    assert sum(counts) < 1.1 * long.n_samples


def test_past_the_limit_the_largest_components_are_listed(report, data, monkeypatch):
    monkeypatch.setattr(rows, "MOST_ROWS", 2)
    fit = lagsep.separate(data)
    page = report(data, fit)
    assert listed(page) == np.argsort(-fit.shares.mean(axis=0))[:2].tolist()
    assert "This page lists 2 components" in page
    # The two no longer add up to the channels, which the page therefore holds too.
    assert json.loads(re.search('id="payload">(.*?)</script>', page)[1])["signals"] == 5


def test_the_page_carries_the_licence_of_its_charts(report, data):
    assert re.search(r"The MIT License \(MIT\)\s+Copyright \(c\) \d+ Leon Sorokin", report(data))


def test_a_failure_leaves_the_old_report(report, tmp_path, data):
    fit = lagsep.separate(data)
    before = report(data, fit)
    with pytest.raises(lagsep.LagsepError, match="infinite"):
        report(data.mask(data > 3, np.inf), fit)
    with pytest.raises(lagsep.LagsepError, match="from the separation given"):
        report(data, fit, inference=lagsep.infer(lagsep.separate(data, lags=2), data))
    assert [path.read_text("utf-8") for path in tmp_path.iterdir()] == [before]


def test_no_heavy_library_is_imported(tmp_path):
    code = """if True:
        import sys, numpy, lagsep.report
        data = numpy.random.default_rng(0).random((99, 1))
        lagsep.report.write_report("report.html", lagsep.separate(data), data)
        assert not {"matplotlib", "pandas", "scipy.signal", "scipy.interpolate"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_beats_are_timed_and_not_imagined():
    rng, rates = np.random.default_rng(0), np.arange(45, 220, 12)
    regular = [np.cumsum(60 / rate * rng.normal(1, 0.02, 80)) for rate in rates]
    irregular = [rng.uniform(0, 20, count) for count in range(5, 60, 2)]
    signals = np.array([pulses(times, 100, 20) for times in regular + irregular])
    signals += 0.3 * rng.standard_normal(signals.shape)
    found = beats(np.vstack([signals, np.sin(np.arange(2000) / 10)])[:, None], 100)
    np.testing.assert_allclose(found[: len(rates)], rates, rtol=0.03)
    assert not any(found[len(rates) :])


def test_a_beat_and_a_hum_are_named(report, mixing):
    beat, time = pulses(np.arange(0, 60, 60 / 72), 1000, 60), np.arange(60_000) / 1000
    noise = np.random.default_rng(0).standard_normal(len(time))
    data = np.column_stack([beat, np.sin(2 * np.pi * 50 * time), noise]) @ mixing.T
    page = report(data, lagsep.separate(data, sampling_rate=1000))
    assert re.findall('class="label">([^<]*)', page)[:3] == ["heart", "line", "pulses"]
    assert re.findall("%</span>, ([^<]*)", page) in (
        ["72 a minute", "peak near 50 Hz"],
        ["peak near 50 Hz", "72 a minute"],
    )


def test_the_foetal_and_the_mothers_heartbeat(report, shared_data):
    page = report(lagsep.read(shared_data / "foetal_ecg.dat"))
    rates = list(map(int, re.findall(r"About (\d+) times", findings(page))))
    assert rates == pytest.approx([81, 133], abs=2)


def test_the_blink_among_64_components(report, shared_data):
    recording = lagsep.read(shared_data / "bci2000_64ch.edf")
    fit = lagsep.separate(recording)
    page = report(recording, fit)
    blink = np.argmax(np.abs(fit.mixing[fit.channel_names.index("Fpz.")]))
    assert re.search(rf"Eye blinks: [\d, ]*\b{blink}\b", findings(page))
    assert blink in listed(page)[:2]
    assert len(page.encode()) < 5e6


def test_commands_are_quoted_for_powershell_on_windows():
    words = ["lagsep", r"C:\eeg\a.edf", "-o", "Ann's $x; y.csv", "@all", "Ann\u2019s"]
    expected = "lagsep C:\\eeg\\a.edf -o 'Ann''s $x; y.csv' '@all' 'Ann\u2019\u2019s'"
    assert typed(words, "win32") == expected
