"""The report, in a real browser."""

import io

import numpy as np
import pytest
from playwright.sync_api import expect

from evaluation import plots
from evaluation.comparison import compare
from evaluation.report import write_report
from evaluation.sweep import sweep_demand
from simulator.building import Building, Cars
from simulator.scenario import Scenario
from simulator.traffic import Period
from tests.support.helpers import scripted
from utils.errors import InputWarning

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick")]
HOSTILE = "</script><img src=x onerror=document.title=1> $\\bad{$ [red]"
SCENARIO = Scenario(
    Building(floors=4, floor_names=("G", HOSTILE, "$2", "3$")),
    (Cars(count=2),),
    (Period(900, 30),),
    name=HOSTILE,
)
CONTROLLERS = {"etd": "etd", HOSTILE: "random", "nearest": "nearest"}


@pytest.fixture(scope="module", params=["destination", "buttons"])
def result(request):
    return compare(CONTROLLERS, SCENARIO.with_calls(request.param), episodes=3)


@pytest.fixture(scope="module")
def report(result, opened, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(
        path, result, sweep_demand(CONTROLLERS, result.scenario, demands=(1, 8), episodes=2)
    )
    return opened(path)


def seek(page, time_s):
    script = "(slider, t) => { slider.value = t; slider.dispatchEvent(new Event('input')); }"
    page.locator("#time").evaluate(script, time_s)


def frames(page):
    return page.locator("canvas").evaluate_all("all => all.map(canvas => canvas.toDataURL())")


def test_it_loads_nothing_and_shows_every_picture(report):
    assert (report.errors, report.requests) == ([], [report.url])
    widths = report.page.locator("img").evaluate_all("all => all.map(image => image.naturalWidth)")
    assert len(widths) == 5 and min(widths) > 800


def test_names_stay_text(report):
    assert report.page.title() == f"Lift traffic study: {HOSTILE}"
    assert report.page.locator("th[style]").all_inner_texts()[:3] == list(CONTROLLERS)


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
    seek(page, float(slider.get_attribute("max")) - 45)
    page.get_by_role("button", name="Play").click()
    assert advance_s() == pytest.approx(30, rel=0.05)
    page.clock.run_for(1000)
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


def test_a_report_in_very_light_traffic(tmp_path):
    scenario = Scenario(Building(floors=3), traffic=(Period(riders_per_5min=0.02),))
    with pytest.warns(InputWarning, match="the sweep leaves out"):
        sweep = sweep_demand(["etd"], scenario, episodes=2)
    write_report(tmp_path / "light.html", compare(["etd"], scenario), sweep)
    assert "no rider arrives" in (tmp_path / "light.html").read_text()


def test_every_trip_counts_at_both_its_ends():
    scenario = scripted(Scenario(Building(floors=5), (Cars(count=2),)), [(0, 1, 4), (99, 0, 2)])
    shares = plots.floors_by_car(compare(["etd"], scenario)).axes[0].images[0].get_array()
    assert shares.filled(0).sum(axis=1).tolist() == [1, 1, 1, 0, 1]
