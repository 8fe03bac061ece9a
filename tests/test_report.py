import base64
import html
import io
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import soundfile

import lagsep
from lagsep import simulate
from lagsep.labels.beats import beats
from lagsep.report import cards, write_report
from lagsep.report.commands import typed

pytestmark = pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")

SCRIPT = "<script>document.title='broken'</script>"
NAMES = [SCRIPT, '"><img src=x>', "{{ 7 * 7 }}"]
CLEAN = ["lagsep", "clean", "it's $(a) <b>file.csv", "--channels", SCRIPT, "-o", "out.csv"]
MIXING = np.array([[1.0, 0, 0], [0.5, 1, 0], [0.4, -0.6, 1]])
QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
QUIET += ["--disable-background-networking", "--disable-component-update"]


def report(folder, data, fit=None, **options):
    write_report(folder / "report.html", fit or lagsep.separate(data), data, **options)
    return (folder / "report.html").read_text("utf-8")


def words(page, start, stop):
    """The text between two marks in a page's source."""
    part = page.partition(start)[2].partition(stop)[0]
    return " ".join(html.unescape(re.sub("<[^>]*>", "", part)).split())


def findings(page):
    return words(page, '<ul id="findings">', "</ul>")


def pulses(times, rate, seconds):
    distance = (np.arange(rate * seconds)[:, None] / rate - times) / 0.015
    return 8 * (distance * np.exp(-(distance**2))).sum(axis=1)


@pytest.fixture(scope="module")
def data():
    return pd.DataFrame(simulate.mixture("ar4", 8000, MIXING, rng=0).data, columns=NAMES)


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    names = ["chromium", "chromium-browser", "google-chrome"]
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("there is no Chromium on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def open_report(browser, tmp_path):
    """Open the report at a phone's width, and check afterwards that nothing went wrong in it."""
    page, trouble = browser.new_page(viewport={"width": 360, "height": 700}), []
    address = (tmp_path / "report.html").as_uri()

    def note_request(request):
        if request.url != address and not request.url.startswith("data:"):
            trouble.append(request.url)

    page.on("request", note_request)
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error.message))
    yield lambda: page.goto(address) and page
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.close()
    assert not trouble


def test_ticking_builds_the_command_and_names_stay_text(open_report, tmp_path, data):
    fit = lagsep.separate(data)
    pattern = lagsep.infer(fit, data).select_pattern()
    report(tmp_path, data, fit, pattern=pattern, clean_command=CLEAN, command=CLEAN, title=SCRIPT)
    page = open_report()
    assert page.title().startswith(SCRIPT)
    assert page.locator("th[scope=row]").all_inner_texts() == NAMES
    assert page.locator("script, img").count() == 1
    assert shlex.split(page.inner_text("#reproduce pre")) == CLEAN
    assert page.locator("td.zero").count() == pattern.zeros.sum() == 3
    assert "no evidence of an effect" in page.inner_text("#mixing")

    assert page.is_hidden("#command")
    page.check("#component2 .tick")
    page.check("#rows .tick[value='0']")
    assert shlex.split(page.inner_text("#command")) == [*CLEAN, "--remove", "0,2"]
    assert page.is_checked("#component0 .tick")
    page.uncheck("#rows .tick[value='2']")
    assert shlex.split(page.inner_text("#command"))[-1] == "0"
    page.uncheck("#component0 .tick")
    assert page.is_hidden("#command")


def test_many_components_with_heads_and_players(open_report, tmp_path):
    names = [f"{row}{place}" for row in ("F", "FC", "C", "P") for place in (3, 1, "z", 2, 4)]
    data = pd.DataFrame(simulate.mixture(20, 4000, rng=0).data, columns=names)
    fit = lagsep.separate(data, sampling_rate=8000)
    report(tmp_path, data, fit)
    page = open_report()
    shown = page.locator("#rows .row:visible > a")
    assert list(map(int, shown.all_inner_texts())) == list(np.argsort(-fit.shares.mean(0))[:12])
    page.click("#unfold")
    page.select_option("#order", "number")
    assert list(map(int, shown.all_inner_texts())) == list(range(20))
    page.check("#zoom")
    assert (
        page.locator("#rows .close:visible").count() == page.locator("#rows .scalp").count() == 20
    )
    page.wait_for_function("() => document.querySelector('audio').duration === 0.5")

    for number in 10, 9:
        page.check(f"#rows .tick[value='{number}']")
    assert page.inner_text("#command") == "cleaned = sep.remove(data, [9, 10])"


def test_the_browser_draws_a_spike_and_a_gap_where_they_are(open_report, tmp_path):
    data = np.random.default_rng(0).standard_normal((50_000, 1))
    data[10_000], data[30_000:35_000] = 40, np.nan
    report(tmp_path, data, lagsep.separate(data, keep_glitches=True))
    inside = "([x, y]) => document.getElementById('whole0').isPointInFill({x, y})"
    page = open_report()
    places = [(200.5, 20), (205.5, 20), (590.5, 180), (650.5, 180), (710.5, 180)]
    assert [page.evaluate(inside, list(at)) for at in places] == [True, False, True, False, True]


@pytest.mark.parametrize("method", ["sobi", "amuse", "mle"])
def test_the_python_calls_reproduce_the_run(tmp_path, data, method):
    data = data.copy()
    data.iloc[100, 0] = 500
    fit = lagsep.separate(data, method=method, n_components=2, keep_glitches=True)
    pattern = lagsep.infer(fit, data).select_pattern("fdr", alpha=0.2) if method == "sobi" else None
    calls = (
        report(tmp_path, data, fit, pattern=pattern).partition("<pre>")[2].partition("</pre>")[0]
    )
    exec(html.unescape(calls), found := {"lagsep": lagsep, "data": data})
    np.testing.assert_allclose(found["sep"].mixing, fit.mixing, rtol=1e-4)
    assert not pattern or found["pattern"].summary() == pattern.summary()


def test_the_top_says_what_was_left_out_and_what_is_doubtful(tmp_path):
    rng = np.random.default_rng(0)
    walk = np.convolve(rng.standard_normal(5009), np.ones(10), "valid")
    sources = np.column_stack([walk, rng.standard_normal((5000, 2))])
    data = pd.DataFrame(sources @ MIXING.T, columns=list("abc")).assign(flat=0.1)
    fit = lagsep.separate(data, sampling_rate=100)
    page = report(tmp_path, data, fit, pattern=lagsep.infer(fit, data).select_pattern())
    top = words(page, "<header>", "</header>")
    assert "3 components found in 3 channels of 5,000 samples (50 s at 100 Hz)" in top
    assert "constant: flat" in top
    assert "Component 0 is well separated" in top
    assert "Components 1 and 2 are not reliably separated" in top
    assert words(page, "<table>", "</tr>") == "Component01 ?2 ?"


def test_players_hold_the_sources(tmp_path, data):
    fit = lagsep.separate(data, sampling_rate=8000)
    clips = re.findall('src="data:audio/wav;base64,([^"]*)"', report(tmp_path, data, fit))
    for clip, source in zip(clips, np.asarray(fit.sources(data)).T, strict=True):
        samples, rate = soundfile.read(io.BytesIO(base64.b64decode(clip)))
        assert rate == 8000
        assert np.corrcoef(samples, source)[0, 1] > 0.9999


def test_size_does_not_grow_with_length(tmp_path, data):
    fit = lagsep.separate(data, sampling_rate=250)
    short, long = (len(report(tmp_path, np.tile(data, (count, 1)), fit)) for count in (1, 100))
    assert long < 1.05 * short


def test_past_the_limit_the_largest_components_get_cards(tmp_path, data, monkeypatch):
    monkeypatch.setattr(cards, "MOST_CARDS", 2)
    fit = lagsep.separate(data)
    page = report(tmp_path, data, fit)
    drawn = set(map(int, re.findall(r'<article id="component(\d)', page)))
    assert drawn == {0, 1, 2} - {np.argmin(fit.shares.mean(axis=0))}
    assert "the 2 components with the most variance" in page


@pytest.mark.parametrize("shape", [(6, 1), (40, 2), (300, 8, 2)])
@pytest.mark.parametrize("rate", [None, 1e-5, 250, 44_100, 1e9])
def test_small_inputs_at_any_rate(tmp_path, shape, rate):
    data = np.random.default_rng(0).standard_normal(shape)
    page = report(tmp_path, data, lagsep.separate(data, lags=1, sampling_rate=rate))
    assert page.count("<article") == shape[-1]
    assert not re.search(r"\b(nan|inf)\b", re.sub('base64,[^"]*', "", page))


def test_a_failure_leaves_the_old_report(tmp_path, data):
    fit = lagsep.separate(data)
    before = report(tmp_path, data, fit)
    with pytest.raises(lagsep.LagsepError, match="infinite"):
        report(tmp_path, data.mask(data > 3, np.inf), fit)
    with pytest.raises(lagsep.LagsepError, match="from the separation given"):
        report(tmp_path, data, fit, inference=lagsep.infer(lagsep.separate(data, lags=2), data))
    assert [path.read_text("utf-8") for path in tmp_path.iterdir()] == [before]


def test_no_heavy_library_is_imported(tmp_path):
    code = """if True:
        import sys, numpy, lagsep.report
        data = numpy.random.default_rng(0).random((99, 1))
        lagsep.report.write_report("report.html", lagsep.separate(data), data)
        assert not {"matplotlib", "pandas", "scipy.signal"} & set(sys.modules)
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


def test_a_beat_and_a_hum_are_named(tmp_path):
    beat, time = pulses(np.arange(0, 60, 60 / 72), 1000, 60), np.arange(60_000) / 1000
    noise = np.random.default_rng(0).standard_normal(len(time))
    data = np.column_stack([beat, np.sin(2 * np.pi * 50 * time), noise]) @ MIXING.T
    page = report(tmp_path, data, lagsep.separate(data, sampling_rate=1000))
    tags = set(re.findall('class="tag">([^<]*)', page))
    assert tags == {"like the heartbeat", "repeats about 72 times a minute"} | {
        "like mains hum",
        "peak near 50 Hz",
    }


def test_the_foetal_and_the_mothers_heartbeat(tmp_path, shared_data):
    page = report(tmp_path, lagsep.read(shared_data / "foetal_ecg.dat"))
    rates = list(map(int, re.findall(r"about (\d+) times", findings(page))))
    assert rates == pytest.approx([81, 133], abs=2)


def test_the_blink_among_64_components(tmp_path, shared_data):
    recording = lagsep.read(shared_data / "bci2000_64ch.edf")
    fit = lagsep.separate(recording, method="sobi")
    page = report(tmp_path, recording, fit)
    blink = np.argmax(np.abs(fit.mixing[fit.channel_names.index("Fpz.")]))
    assert re.match(rf"Components? [^:]*\b{blink}\b[^:]* like eye blinks", findings(page))
    assert re.search(r'<article id="component(\d+)', page)[1] == str(blink)
    assert len(page.encode()) < 5e6


def test_commands_are_quoted_for_powershell_on_windows():
    words = ["lagsep", r"C:\eeg\a.edf", "-o", "Ann's $x; y.csv", "@all", "Ann\u2019s"]
    expected = "lagsep C:\\eeg\\a.edf -o 'Ann''s $x; y.csv' '@all' 'Ann\u2019\u2019s'"
    assert typed(words, "win32") == expected
