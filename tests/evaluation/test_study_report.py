"""The reports of a study, a tower and a week's log, at desktop and phone width, and on paper."""

import datetime as dt
import io
import re
import shlex
import warnings

import numpy as np
import pypdf
import pytest

from compare import main
from evaluation import plots
from evaluation.comparison import compare
from evaluation.report import replay
from simulator.scenario_files import load_scenario
from tests.support.helpers import ROOT

pytestmark = pytest.mark.slow
TITLE = "<b>Harbour</b> & $title </title>"
BANK = "<i>高層</i>$"
WEEK = """[building]
floor_names = ["地下", "ロビー", "<u>1</u>", "2", "3", "Roof terrace"]
lowest_floor = -1
[[cars]]
count = 2
"""


def write_week(folder):
    rng, names = np.random.default_rng(0), ["地下", "ロビー", "<u>1</u>", "2", "3", "Roof terrace"]
    rows = []
    for day in range(2, 7):
        for time_s in np.sort(rng.integers(0, 11 * 3600, 500)).tolist():
            when = dt.datetime(2026, 3, day, 7) + dt.timedelta(seconds=time_s)
            rows.append(",".join([str(when), *rng.choice(names, 2, replace=False)]))
    (folder / "week.csv").write_text("\n".join(["time,from,to", *rows]), encoding="utf-8")
    (folder / "week.toml").write_text(WEEK, encoding="utf-8")
    return folder / "week.toml", folder / "week.csv"


@pytest.fixture(scope="module")
def reports(tmp_path_factory, quick):
    folder = tmp_path_factory.mktemp("reports")
    office = (ROOT / "examples/office.toml").read_text().replace('"High"', f'"{BANK}"')
    (folder / "office.toml").write_text(office, encoding="utf-8")
    scenario, trace = write_week(folder)
    vary = ["--vary", f"cars.{BANK}.count=0,4,7", "--criteria", "bco", "--episodes", 2]
    commands = {
        "study": ["etd", "--scenario", folder / "office.toml", *vary],
        "tower": ["etd", "eta", "--scenario", "tower", "--episodes", 2],
        "week": ["etd", "nearest", "--scenario", scenario, "--trace", trace, "--calls", "buttons"],
    }
    with warnings.catch_warnings(record=True, action="always"):
        warnings.filterwarnings("error", "Glyph|constrained_layout")
        for name, words in commands.items():
            assert (
                main([*map(str, words), "--title", TITLE, "--report", f"{folder / name}.html"]) == 0
            )
    return folder


@pytest.mark.parametrize("width", [1280, 390])
@pytest.mark.parametrize("name", ["study", "tower", "week"])
def test_a_report_fits_its_screen_and_names_stay_text(reports, opened, name, width):
    report = opened(reports / f"{name}.html", width)
    page = report.page
    assert (report.errors, report.requests) == ([], [report.url])
    assert page.title() == page.locator("h1").inner_text() == TITLE
    assert page.locator("b, i, u").count() == 0
    assert page.locator("h2").all_inner_texts()[0] == "Conclusion"
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    heights = page.locator("td").evaluate_all("all => all.map(cell => cell.offsetHeight)")
    assert max(heights) < 100  # nothing wraps by the letter
    # Pictures and the replay are drawn for this width, and not shrunk to it.
    scales = "all => all.map(each => each.clientWidth / (each.naturalWidth ?? each.width / 2))"
    assert all(0.85 < scale < 1.2 for scale in page.locator("img, canvas").evaluate_all(scales))


def test_a_study_states_its_conclusion_and_inputs_and_prints(reports, opened):
    page = opened(reports / "study.html").page
    conclusion = page.locator("#conclusion").inner_text()
    assert f"{BANK} bank: seven 1,350 kg cars at 4 m/s meet the criteria" in conclusion
    assert f"bank {BANK} fails up-peak" in conclusion
    assert f"0 cars in bank {BANK} is impossible" in conclusion
    command = page.locator("dd code").inner_text()
    assert shlex.split(command)[:2] == ["python", "compare.py"] and "--criteria bco" in command
    assert not re.search(r"cars\.|[a-z]_[a-z]", page.inner_text("main").replace(command, ""))
    pages = [
        each.extract_text() for each in pypdf.PdfReader(io.BytesIO(page.pdf(format="A4"))).pages
    ]
    assert "Conclusion" in pages[0] and all(len(text) > 20 for text in pages)
    printed = " ".join(" ".join(pages).split())
    for part in (
        "1,700 people",
        "B2 to R, 12 to 21",
        "mean wait ≤ 40 s",
        "Hoistway 0.",
        "Energy in",
    ):
        assert part in printed
    assert str(dt.date.today())[:4] in printed and "Replay" not in printed
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})  # A4 within its margins
    assert page.evaluate("document.documentElement.scrollWidth") <= 688


def test_the_keyboard_alone_chooses_a_day_and_a_time(reports, opened):
    page = opened(reports / "week.html", 390).page
    for key in ("Tab", "Enter", "Tab"):  # by the link to the replay
        page.keyboard.press(key)
    assert page.evaluate("document.activeElement.id") == "play"
    for key in ("Tab", "Tab", "Home", "ArrowDown", "ArrowDown", "Tab"):
        page.keyboard.press(key)
    page.keyboard.type("091530A")
    assert page.locator("#clock").inner_text() == "2026-03-04 09:15:30"
    page.locator("#time").focus()
    for key in ("PageUp", "ArrowLeft"):
        page.keyboard.press(key)
    assert page.locator("#clock").inner_text() == "2026-03-04 09:16:29"


@pytest.mark.parametrize("calls", ["destination", "buttons"])
def test_doors_close_just_before_a_car_with_riders_leaves(calls):
    episode = compare(["etd"], load_scenario("lunch", calls=calls), episodes=1).episodes["etd"][0]
    closed_s = replay.door_times_s(episode, 0)[:, -1]
    departs_s = episode.legs["depart_s"][(episode.legs["car"] == 0) & (episode.legs["load"] > 0)]
    gaps_s = departs_s - closed_s[closed_s.searchsorted(departs_s) - 1]
    assert np.mean(np.isclose(gaps_s, 0.5)) > 0.95  # under buttons a car may halt with closed doors


def test_the_replay_shows_direction_and_doors(reports, opened):
    page = opened(reports / "tower.html").page
    episode = compare(["etd"], "tower", episodes=1).episodes["etd"][0]
    rider = next(r for r in episode.riders[500:] if r["car"] == 0 and r["origin"] == 0)
    leg = next(g for g in episode.legs if g["car"] == 0 and g["depart_s"] > rider["board_s"])
    shown = []
    for time_s in (rider["board_s"] - 0.1, leg["depart_s"] + 1):
        page.evaluate("seek", float(time_s))
        shown.append(page.locator("canvas").first.get_attribute("aria-label"))
    assert shown[0].startswith("Car 1 at floor 0, going up, doors open")
    assert shown[1].startswith(f"Car 1 to floor {leg['destination']}, going up, doors closed")


def test_a_week_is_drawn_without_its_nights_and_a_long_one_is_cut_for_the_replay(
    tmp_path, monkeypatch
):
    scenario, trace = write_week(tmp_path)
    result = compare(["etd"], load_scenario(scenario, trace=trace))
    top, bottom = plots.through_time(result).axes
    assert np.isfinite(top.lines[0].get_ydata()).mean() > 0.95
    assert bottom.get_xticklabels()[1].get_text() == "2026-03-03\n07:00"
    monkeypatch.setattr(replay, "_MOST_RIDERS", 500)
    cut = replay.replay_data(result)
    assert (len(cut["days"]), cut["is_whole"]) == (5, False)
    assert 500 <= len(cut["controllers"][0]["riders"]["car"]) < 550
