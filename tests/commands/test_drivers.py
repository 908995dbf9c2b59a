"""Controllers that drive, in races, studies, pictures and stored episodes."""

import csv
import json
import math
from dataclasses import replace

import numpy as np
import pytest

import compare
from controllers.episodes import load_episodes, read_transitions
from controllers.protocol import BatchController
from evaluation import plots
from evaluation.playing.episodes import ControllerError, user_traceback
from evaluation.report import write_report
from evaluation.report.replay import replay_data
from simulator.drawing import draw_state
from simulator.evolver import Evolver, EvolverConfig
from simulator.scenario import Objective
from simulator.scenario_files import load_scenario
from tests.support.helpers import BANKS, FORMAT_2, refusal
from tests.support.manual import GUIDES, example
from utils.errors import InputError

pytestmark = pytest.mark.usefixtures("quick")
SHORT = replace(BANKS, traffic=(replace(BANKS.traffic[0], duration_s=300),)).with_calls("buttons")


def of_the_guide(name):
    exec(example(GUIDES / "drive-the-cars.md", name), scope := {})
    return scope[name]


class Sweeping(BatchController):
    def drive_batch(self, batch):
        return batch.usual_choices()


class Idle:
    def drive_batch(self, batch):
        return np.where(batch.moves[:, 4], 4, batch.moves.argmax(axis=1))


@pytest.mark.slow
def test_the_driver_of_the_guide_is_within_a_tenth_of_collective_on_lunch():
    lunch = load_scenario("lunch", calls="buttons")
    race = compare.compare(
        {"collective": "collective", "mine": of_the_guide("Collective")}, lunch, episodes=2
    )
    assert race.gain("mine", "mean_cost").mean > -0.1 and not race.saturated_episodes("mine")


def test_one_building_at_a_time_a_driver_does_what_it_does_in_a_batch():
    class Alone:
        def drive(self, state, car):
            return state.as_batch().usual_choices()[0]

    race = compare.compare([Sweeping, Alone, of_the_guide("Aimless"), "etd"], SHORT, episodes=3)
    assert race.to_dict()["controllers"]["Alone"] == race.to_dict()["controllers"]["Sweeping"]
    for name in race.names:
        assert race.overall(name).delivered == race.overall("etd").riders
        assert race.episodes[name][2].riders["origin"].tolist() == (
            race.episodes["etd"][2].riders["origin"].tolist()
        )


def test_every_output_takes_a_driver_that_serves_no_one(tmp_path):
    race = compare.compare([Idle, Sweeping, "etd"], SHORT, episodes=2)
    assert "Idle SATURATED 2/2" in repr(race)
    entry = json.loads(json.dumps(race.to_dict("floor,bank,hour")))["controllers"]["Idle"]
    for bank, figures in entry["banks"].items():
        assert figures["saturated"] and figures["mean_cost"] > 3000 and figures["delivered"] == 0
        assert figures["riders"] == entry["by"]["bank"][bank]["riders"] > 0
    for picture in ("table_figure", "wait_distribution", "through_time"):
        assert getattr(plots, picture)(race).axes
    for picture in (plots.space_time, plots.floors_by_car):
        assert picture(race, race.names).axes
    write_report(tmp_path / "report.html", race)
    json.dumps(replay_data(race), allow_nan=False)
    race.write_riders_csv(tmp_path / "riders.csv")
    first = next(csv.DictReader((tmp_path / "riders.csv").read_text("utf-8-sig").splitlines()))
    assert (first["car"], first["exit_s"], first["outcome"]) == ("-1", "", "abandoned")
    state = Evolver(EvolverConfig(scenario=SHORT, control="drive")).state()
    assert "car 0 decides" in draw_state(state).axes[0].get_title()


def test_it_is_never_ahead_even_where_its_waits_were_cut_short():
    cheap = replace(SHORT, objective=Objective(wait=0.001, energy=3))
    race = compare.compare(["etd", Idle], cheap, episodes=2)
    assert race.overall("Idle").mean_cost < race.overall("etd").mean_cost
    assert math.isnan(race.gain("Idle", "mean_cost").mean)
    assert math.isnan(race.gain("etd", "mean_cost", reference="Idle").mean)
    assert race.gain("Idle").mean < -10 and "never fetched" in race.notices[-1]
    assert "nan" not in repr(race)


def test_it_passes_no_test_of_a_study_and_is_never_the_best():
    office, criteria = (
        load_scenario(FORMAT_2 / "office.toml", calls="buttons"),
        FORMAT_2 / "criteria.toml",
    )
    outcome = compare.study([Idle, Sweeping], office, criteria=criteria, episodes=1)
    for case in outcome.to_dict()["cases"]:
        idle, other = (case["controllers"][name] for name in ("Idle", "Sweeping"))
        assert idle["passes"] is False and idle["saturated"]
        assert idle["mean_cost"] > other["mean_cost"] and other["delivered"] == idle["riders"]


def test_its_episodes_are_stored_and_played_again_with_their_seconds(tmp_path):
    path = tmp_path / "episodes.npz"
    race = compare.compare([Sweeping], SHORT, episodes=2, epsilon=0.1, record=path)
    arrays = read_transitions(path)
    assert load_episodes(path).control == "drive"
    assert arrays["eligible"][np.arange(len(arrays["actions"])), arrays["actions"]].all()
    assert arrays["probabilities"].min() < 0.1 < 0.9 < arrays["probabilities"].max()
    figures, is_first = race.statistics["Sweeping"][0], arrays["episodes"] == 0
    assert arrays["rewards"][is_first].sum() == pytest.approx(-figures.mean_cost * figures.riders)
    assert arrays["elapsed_s"][is_first].sum() == pytest.approx(
        race.episodes["Sweeping"][0].end_s, abs=15
    )
    with pytest.raises(InputError, match="Sweeping drives and etd assigns"):
        compare.compare([Sweeping, "etd"], SHORT, record=path)


def test_mistakes_are_named(tmp_path, capsys):
    (tmp_path / "mine.py").write_text(example(GUIDES / "drive-the-cars.md", "Aimless"))
    assert "--calls buttons" in refusal(compare.main, capsys, "etd", f"{tmp_path}/mine.py:Aimless")
    assert "shipped only for" in refusal(compare.main, capsys, "pretrained-driver")

    class Raising:
        def drive(self, state, car):
            return 1 / 0

    with pytest.raises(ControllerError, match="episode 0, decision 0") as raised:
        compare.compare([Raising], SHORT)
    assert "in drive" in user_traceback(raised.value).splitlines()[1]
