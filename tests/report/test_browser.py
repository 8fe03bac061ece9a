"""The jobs that the report is for, done in a real browser."""

import io
import re
import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support import in_sensor_noise

import lagsep
from lagsep import simulate
from lagsep.labels import Findings
from lagsep.report import digest, write_report

pytestmark = pytest.mark.filterwarnings("ignore::lagsep.LagsepWarning")

SCRIPT = "<script>document.title='broken'</script>"
CLEAN = ["lagsep", "clean", "it's $(a) <b>file.csv", "--channels", SCRIPT, "-o", "out.csv"]
PHONE = 360
#: The width of A4 within the browser's default margins, in pixels.
PAPER = 718


def plotted(page, box):
    """The series that a chart has in view, with NaN in the gaps."""
    script = """(box) => {
        const { data, scales } = charts.get(document.querySelector(box));
        const inView = (_, at) => scales.x.min <= data[0][at] && data[0][at] <= scales.x.max;
        return data.map((series) => series.filter(inView));
    }"""
    return np.array(page.evaluate(script, box), float)


def span(page):
    return [float(time) for time in re.findall(r"[\d.]+\d", page.inner_text("#span"))]


def listed(page):
    return [int(number) for number in page.locator(".row:visible .number").all_inner_texts()]


def pixels(locator):
    return np.array(Image.open(io.BytesIO(locator.screenshot())).convert("RGB"), int)


@pytest.fixture
def montage(report):
    """Write the report of so many long-named channels, with three labels, and return the fit."""

    def montage(count):
        names = [f"left hemisphere, second amplifier, electrode {at}" for at in range(count)]
        data = pd.DataFrame(simulate.mixture(count, 2000, rng=0).data, columns=names)
        fit = lagsep.separate(data, method="amuse", sampling_rate=100)
        given = {17: ("blink",), 7: ("muscle",), 9: ("muscle", "channel")}
        findings = Findings(
            [given.get(number, ()) for number in range(count)], [None] * count, [False] * count
        )
        report(data, fit, inference=lagsep.infer(fit, data), findings=findings)
        return fit

    return montage


def test_ticks_build_the_command_and_outlast_a_reload_but_not_the_fit(open_report, report, data):
    fit = lagsep.separate(data)
    report(data, fit, clean_command=CLEAN, command=CLEAN, title=SCRIPT)
    page = open_report(PHONE)
    assert page.title().startswith(SCRIPT)
    assert page.locator("th[scope=row]").all_inner_texts() == list(data)
    assert page.locator("img").count() == 0
    assert shlex.split(page.inner_text("#reproduce pre")) == CLEAN

    assert page.is_hidden("#command")
    page.check("#component2 input")
    page.click("#component0 .number")
    page.check("#remove")
    assert page.is_checked("#component0 input")
    page.reload()
    assert shlex.split(page.inner_text("#command")) == [*CLEAN, "--remove", "0,2"]
    assert page.inner_text("#tally") == "Remove 0, 2"
    page.uncheck("#component2 input")
    assert shlex.split(page.inner_text("#command"))[-1] == "0"

    report(data, lagsep.separate(data, lags=2))
    page.reload()
    assert page.is_hidden("#command")
    page.check("#component1 input")
    assert page.inner_text("#command") == "cleaned = fit.remove(data, [1])"


def test_ticks_work_where_they_cannot_be_stored(open_report, report, data):
    report(data)
    page = open_report()
    page.add_init_script("Storage.prototype.setItem = () => { throw new DOMException('full'); }")
    page.reload()
    page.check("#component1 input")
    assert page.inner_text("#ticked") == "1"


@pytest.mark.parametrize(("budget", "n_components"), [(10**6, 3), (10**6, 2), (12_000, 3)])
def test_any_channel_is_shown_as_removal_leaves_it(
    open_report, report, data, monkeypatch, budget, n_components
):
    monkeypatch.setattr(digest, "BUDGET", budget)
    volts = replace(lagsep.recording.as_recording(2e-5 * data + 1e-3), units=["V"] * 3)
    fit = lagsep.separate(volts, n_components=n_components)
    report(volts, fit)
    page = open_report()
    page.select_option("#channels", "2")
    assert page.inner_text("#unit") == "(µV)"
    page.click("#everything")
    for removed in [], [1], [1, 0]:
        for number in removed:
            page.check(f"#component{number} input")
        samples, before, after = plotted(page, "#channel")
        # However long the recording, no part of it is without samples.
        assert np.diff(samples, prepend=0, append=len(data)).max() <= 10
        for shown, expected in (before, volts), (after, fit.remove(volts, removed)):
            exact = 1e6 * (np.asarray(expected) - fit.mean)[samples.astype(int), 2]
            np.testing.assert_allclose(shown, exact, atol=0.01)


def test_removal_is_shown_with_the_noise_that_components_share(open_report, report):
    data = in_sensor_noise()[0]
    fit = lagsep.separate(data)
    assert fit.noise.any()
    report(data, fit)
    page = open_report()
    page.select_option("#channels", "2")
    page.click("#everything")
    for removed in [2], [2, 0]:
        page.check(f"#component{removed[-1]} input")
        samples, _, after = plotted(page, "#channel")
        exact = (fit.remove(data, removed) - fit.mean)[samples.astype(int), 2]
        np.testing.assert_allclose(after, exact, atol=0.001)


def test_a_burst_in_a_long_recording_is_a_click_away(open_report, report, monkeypatch):
    monkeypatch.setattr(digest, "BUDGET", 30_000)
    data = np.random.default_rng(0).standard_normal((100_000, 1))
    data[20_000] = 40
    data[77_700] = -30
    data[60_000:70_000] = np.nan
    fit = lagsep.separate(data, sampling_rate=100, keep_glitches=True)
    report(data, fit)
    page = open_report()
    assert page.locator("#events button").all_inner_texts()[:2] == ["200.0 s", "777.0 s"]
    page.click("text=777.0 s")
    times, values = plotted(page, "#course")
    np.testing.assert_allclose(values[:-1], fit.sources(data)[77_500:77_900, 0], atol=0.001)
    assert times[0] == 775

    page.click("#closer")
    page.click("#later")
    assert span(page) == [777, 779]
    chart = page.locator("#course .u-over")
    box = chart.bounding_box()
    quarter = [{"x": share * box["width"], "y": 40} for share in (0.25, 0.5)]
    chart.drag_to(chart, source_position=quarter[0], target_position=quarter[1])
    assert span(page) == pytest.approx([777.5, 778], abs=0.01)
    page.click("#overview .u-over", position={"x": 0.3 * box["width"], "y": 10})
    assert span(page)[0] == pytest.approx(300, abs=3)
    assert len(plotted(page, "#channel")[0]) <= 3
    page.click("#next-stretch")
    assert np.diff(plotted(page, "#channel")[0][:-1]) == pytest.approx(0.01)

    chart.dblclick()
    assert span(page) == [0, 1000]
    page.mouse.move(0, 0)  # The line that follows the pointer is bluish too.
    picture = pixels(chart)
    blue = picture[..., 2] - picture[..., 0] > 40
    places = np.linspace(0, 1, blue.shape[1])
    assert places[blue[5]] == pytest.approx(0.2, abs=0.01)
    assert not blue[:, (places > 0.61) & (places < 0.69)].any()
    assert blue[:, places < 0.59].any(axis=0).all()


def test_a_close_look_at_a_drifting_component_fills_the_chart(open_report, report):
    rng = np.random.default_rng(0)
    data = np.linspace(0, 1000, 100_000)[:, None] + rng.standard_normal((100_000, 1))
    report(data, lagsep.separate(data, sampling_rate=100))
    page = open_report()
    _, values = plotted(page, "#course")
    scale = page.evaluate("course.scales.y.max - course.scales.y.min")
    assert 0.6 * scale < np.ptp(values) < 1.01 * scale
    assert "drifts" in page.inner_text(".row .facts")


def test_labels_come_first_and_the_list_sorts_and_filters(open_report, montage):
    fit = montage(20)
    page = open_report()
    assert listed(page)[0] == 17
    assert set(listed(page)[1:3]) == {7, 9}
    page.select_option("#order", "trust")
    assert listed(page) == np.argsort(fit.diagnostics.interference).tolist()
    page.select_option("#filter", "doubtful")
    assert (
        sorted(listed(page))
        == np.flatnonzero(np.equal(fit.diagnostics.grades, "doubtful")).tolist()
    )
    page.select_option("#filter", "muscle")
    assert sorted(listed(page)) == [7, 9]
    assert page.locator("#matrix thead th").all_inner_texts()[-2:] == list(map(str, listed(page)))

    page.click("#findings a[data-number='17']")
    assert page.inner_text("#inspector h3") == "Component 17"
    page.locator("#matrix th.component").nth(4).click()
    page.click("#next")
    assert page.inner_text("#inspector h3") == f"Component {listed(page)[5]}"
    assert page.inner_text("#matrix th.chosen") == str(listed(page)[5])

    page.check("#findings p:has-text('muscle') input")
    assert page.is_checked("#findings p:has-text('own noise') input")
    page.select_option("#filter", "ticked")
    assert sorted(listed(page)) == [7, 9]
    page.click("#clear")
    assert len(listed(page)) == page.locator(".row").count()


def test_the_keyboard_reaches_copy_quickly_and_is_never_behind_the_command(open_report, montage):
    montage(20)
    page = open_report()
    presses = 0
    while not page.locator(".row.chosen input:focus").count():
        page.keyboard.press("Tab")
        presses += 1
        assert presses < 10
    for _ in range(15):
        page.keyboard.press("ArrowDown")
    page.keyboard.press("Space")
    assert page.inner_text("#ticked") == str(listed(page)[15])
    page.keyboard.press("Tab")
    assert page.locator("#copy:focus").count() == 1

    hidden = """() => {
        const bar = document.querySelector("#removal");
        const { top } = document.activeElement.getBoundingClientRect();
        return !bar.contains(document.activeElement) && top > bar.getBoundingClientRect().top - 15;
    }"""
    page.evaluate("scrollTo(0, 0)")
    for _ in range(15):
        page.keyboard.press("Tab")
        assert not page.evaluate(hidden)


def test_verdicts_and_values_on_hover_and_on_a_tap(open_report, report, data):
    fit = lagsep.separate(data)
    inference = replace(lagsep.infer(fit, data), groups=[[1, 2]])
    report(data, fit, inference=inference)
    page = open_report(has_touch=True)
    assert page.locator("#matrix thead th").all_inner_texts() == ["component", "1+2", "0", "1", "2"]
    expected = [["-", "r", "-", "-"], ["r", "r", "r", "-"], ["r", "r", "r", "r"]]
    words = np.where(np.equal(expected, "r"), "reaches", "• negligible")
    assert page.locator("#matrix td small").all_inner_texts() == words.ravel().tolist()
    assert page.locator("#verdicts tbody tr").count() == 4

    cells = page.locator("#matrix td")
    cells.nth(10).hover()
    tip = page.inner_text("#tip").replace("−", "-").splitlines()
    assert tip[0] == "Component 1 at {{ 7 * 7 }}: reaches"
    weight, margin = map(float, tip[1].split("±"))
    low, high = np.array(inference.confidence_interval())[:, 2, 1]
    assert [weight - margin, weight + margin] == pytest.approx([low, high], abs=0.002)
    cells.nth(0).tap()
    assert page.inner_text("#tip").startswith(f"Components 1, 2 at {data.columns[0]}: negligible")


def test_a_large_matrix_keeps_its_whole_names_in_sight(open_report, montage):
    last = montage(36).channel_names[-1]
    page = open_report(PHONE)
    page.locator("#matrix td").last.hover()
    assert last in page.inner_text("#tip")
    frame = page.locator("#matrix").bounding_box()
    name = page.locator("#matrix tbody th").last
    assert name.inner_text() == last
    assert name.evaluate("cell => cell.scrollWidth <= cell.clientWidth")
    assert name.bounding_box()["x"] == frame["x"]
    assert page.locator("#matrix thead th").last.bounding_box()["y"] == frame["y"]


def test_a_dark_screen_and_a_few_white_pages_with_nothing_cut_off(open_report, montage):
    montage(64)
    page = open_report(PAPER, color_scheme="dark")
    assert np.median(pixels(page.locator("h1"))) < 40
    pages = re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))
    assert 4 <= len(pages) <= 8

    page.emulate_media(media="print")
    assert np.median(pixels(page.locator("h1"))) == 255
    for selector in "#matrix td", "#rows .row":
        last = page.locator(selector).last.bounding_box()
        frame = page.locator(selector.split()[0]).bounding_box()
        assert last["x"] + last["width"] <= PAPER + 1
        assert last["y"] + last["height"] <= frame["y"] + frame["height"] + 1
    for coloured in "#bars i", ".legend i", "#matrix td":
        adjusts = page.locator(coloured).first.evaluate(
            "at => getComputedStyle(at).printColorAdjust"
        )
        assert adjusts == "exact"


@pytest.mark.parametrize(("shape", "rate"), [((6, 1), None), ((300, 8, 2), 1e-5), ((40, 2), 1e9)])
def test_small_inputs_at_any_rate(open_report, report, shape, rate):
    data = np.random.default_rng(0).standard_normal(shape)
    report(data, lagsep.separate(data, lags=1, sampling_rate=rate))
    page = open_report()
    page.click("#closer")
    assert np.isfinite(plotted(page, "#course")).all()
    assert not re.search(r"\b(nan|inf|infinity|undefined)\b", page.inner_text("body"), re.I)


def test_the_blink_goes_from_real_eeg_when_it_is_ticked(open_report, tmp_path, shared_data):
    recording = lagsep.read(shared_data / "eeglab_data.set")
    write_report(tmp_path / "report.html", lagsep.separate(recording), recording)
    page = open_report()
    assert "blink" in page.inner_text("#inspector .facts")
    assert page.locator("#inspector .scalp").count() == 1
    page.check("#findings p:has-text('blink') input")
    page.select_option("#channels", label="FPz")
    _, before, after = plotted(page, "#channel")
    assert before.max() > 400
    assert abs(after[before.argmax()]) < 100
