"""Train the specialists again, and replace their files. All the parts together take hours."""

import shutil

from benchmarks.command_line import run_parts
from benchmarks.quality import drivers as driven
from benchmarks.quality import people
from benchmarks.quality.buttons import SCENARIOS
from benchmarks.quality.energy import PRICES
from benchmarks.quality.method import PAGES, race
from benchmarks.tables import as_text
from benchmarks.training_runs import ROOT, RUNS, default_run, print_cost, trained
from controllers.policy_files import PRETRAINED
from evaluation.plots import learning_curves
from simulator.scenario_files import STANDARD_SCENARIOS
from training.run_folder import RunFolder


def standard() -> None:
    curves = {}
    for name in STANDARD_SCENARIOS:
        _ship(name, run := default_run(name))
        curves[name] = run.metrics()
    learning_curves(curves).savefig(PAGES / "learning_curves.png")


def buttons() -> None:
    for scenario in SCENARIOS:
        name = scenario if "buttons" in scenario else f"{scenario}-buttons"
        flags = ("--scenario", scenario, "--calls", "buttons", "--stop-iters", 360)
        _ship(name, trained(name, *flags))


def drivers() -> None:
    """PPO's are shipped. Those for Crites and Barto's up traffic start from the one for down."""
    flags = ("--calls", "buttons", "--control", "drive", "--scenario")
    down, runs = driven.SCENARIOS[0], dict[str, RunFolder]()
    for name in driven.SCENARIOS:
        start = ("--init-from", runs[down].path.relative_to(ROOT)) if "-up" in name else ()
        runs[name] = trained(f"{name}-driver", *flags, name, "--agent", "ppo", *start)
        _ship(f"{name}-driver", runs[name])
    by_dqn = trained("driver-by-dqn", *flags, down)
    curves = {"PPO": runs[down].metrics(), "DQN": by_dqn.metrics()}
    learning_curves(curves).savefig(PAGES / "driver_curves.png")
    racing = {"etd": "etd", "dqn": by_dqn.path}
    lead = race(racing, down).gain("dqn", "mean_cost")
    print(f"DQN's driver is {as_text(lead)} ahead of etd.")


def typical() -> None:
    for scenario in people.SCENARIOS:
        name = f"{scenario}-typical"
        _ship(name, trained(name, "--scenario", scenario, "--behaviour", "typical"))


def energy() -> None:
    RUNS.mkdir(parents=True, exist_ok=True)
    for scenario, prices in PRICES.items():
        for price in prices:
            name = f"{scenario}-energy-{price}"
            file = RUNS / f"{name}.toml"
            file.write_text(f'extends = "{scenario}"\n[objective]\nenergy = {price}\n')
            _ship(name, trained(name, "--scenario", file, "--stop-iters", 200))


def _ship(name: str, run: RunFolder) -> None:
    shutil.copyfile(run.policy_path, PRETRAINED / f"{name}.npz")
    print_cost(run)


if __name__ == "__main__":
    run_parts(__doc__, standard, buttons, drivers, typical, energy)
