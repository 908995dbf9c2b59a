"""The report, in a real browser."""

import io
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from evaluation import plots
from evaluation.comparison import compare
from evaluation.report import write_report
from evaluation.sweep import sweep_demand
from simulator.building import Building, Cars
from simulator.scenario import Scenario
from simulator.traffic import Period
from tests.helpers import scripted

pytestmark = pytest.mark.slow
HOSTILE = "</script><img src=x onerror=document.title=1> $\\bad{$ [red]"
SCENARIO = Scenario(
    Building(floors=4, floor_names=("G", HOSTILE, "$2", "3$")),
    (Cars(count=2),),
    (Period(900, 30),),
    name=HOSTILE,
)
CONTROLLERS = {"etd": "etd", HOSTILE: "random", "nearest": "nearest"}
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module", params=["destination", "buttons"])
def result(request):
    return compare(CONTROLLERS, SCENARIO.with_calls(request.param), episodes=3)


@pytest.fixture(scope="module")
def report(result, tmp_path_factory):
    browser_path = shutil.which("chromium") or shutil.which("google-chrome")
    if browser_path is None:
        pytest.skip("needs chromium on the PATH")
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(
        path, result, sweep_demand(CONTROLLERS, result.scenario, demands=(1, 8), episodes=2)
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=browser_path, args=QUIET)
        page, errors, requests = browser.new_context(offline=True).new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        yield SimpleNamespace(page=page, errors=errors, requests=requests, url=path.as_uri())
        browser.close()


def seek(page, time_s):
    script = "(slider, t) => { slider.value = t; slider.dispatchEvent(new Event('input')); }"
    page.locator("#time").evaluate(script, time_s)


def frames(page):
    return page.locator("canvas").evaluate_all("all => all.map(canvas => canvas.toDataURL())")


def test_it_loads_nothing_and_shows_every_picture(report):
    assert (report.errors, report.requests) == ([], [report.url])
    widths = report.page.locator("img").evaluate_all("all => all.map(image => image.naturalWidth)")
    assert len(widths) == 5 and min(widths) > 1000


def test_names_stay_text(report):
    assert report.page.title() == f"Hoistway: {HOSTILE}"
    assert report.page.locator("th[scope=row]").all_inner_texts()[:3] == list(CONTROLLERS)


def test_the_replay_shows_who_really_waits(report, result):
    time_s = float(report.page.locator("#time").get_attribute("min")) + 200.005
    seek(report.page, time_s)
    for side, name in enumerate(plots.contenders(result)):
        riders = result.episodes[name][0].riders
        waiting = ((riders["arrival_s"] <= time_s) & (time_s < riders["board_s"])).sum()
        assert report.page.locator(".side output").nth(side).inner_text().startswith(f"{waiting} w")
    left, right = frames(report.page)
    assert left != right
    report.page.get_by_label("Right controller").select_option(label="etd")
    assert frames(report.page) == [left, left]


def test_the_replay_lights_a_button_while_it_is_a_call(report, result):
    report.page.get_by_label("Left controller").select_option(label="etd")
    presses, output = result.episodes["etd"][0].presses, report.page.locator(".side output").first
    count_orange = """canvas => {
        const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
        copy.drawImage(canvas, 0, 0);
        const bytes = copy.getImageData(0, 0, canvas.width, canvas.height).data;
        return new Uint32Array(bytes.buffer).filter(pixel => pixel === 0xff008cff).length;
    }"""
    start_s, seen = float(report.page.locator("#time").get_attribute("min")), set()
    for time_s in start_s + 0.005 + np.arange(0, 300, 10):
        seek(report.page, time_s)
        lit = 0
        if presses is not None:
            lit = ((presses["lit_s"] <= time_s) & (time_s < presses["out_s"])).sum()
        assert (f", {lit} lit," in output.inner_text()) == (presses is not None)
        assert bool(report.page.locator("canvas").first.evaluate(count_orange)) == bool(lit)
        seen.add(bool(lit))
    assert seen == {False, presses is not None}


def test_play_pause_and_speed(report):
    page = report.page
    page.clock.install(time=0)
    page.clock.pause_at(10_000)
    slider = page.locator("#time")

    def advance_s():
        before = float(slider.input_value())
        page.clock.run_for(1000)
        return float(slider.input_value()) - before

    seek(page, 0)
    page.get_by_role("button", name="Play").click()
    assert advance_s() == pytest.approx(10, rel=0.05)
    page.locator("#speed").select_option("30")
    assert advance_s() == pytest.approx(30, rel=0.05)
    page.get_by_role("button", name="Pause").click()
    assert advance_s() == 0
    page.get_by_role("button", name="Play").click()
    page.clock.run_for(30_000)
    expect(page.locator("#play")).to_have_text("Play")  # it stops at the end
    assert report.errors == []


def test_a_controller_keeps_its_colour_and_axes_have_units(result):
    colours = list(plots.colours(result.names).values())
    assert len(set(colours)) == 3
    for figure in (plots.wait_distribution(result), plots.through_time(result)):
        assert [line.get_color() for line in figure.axes[0].lines] == colours
        assert figure.axes[-1].get_xlabel().endswith(("(s)", "(min)"))
    plots.table_figure(result).savefig(io.BytesIO())


def test_a_report_of_one_rider_in_one_car(tmp_path):
    scenario = scripted(Scenario(Building(floors=2)), [(0, 0, 1)])
    write_report(tmp_path / "one.html", compare(["etd"], scenario), sweep_demand(["etd"], scenario))
    assert (tmp_path / "one.html").read_text().count("<img") == 5
