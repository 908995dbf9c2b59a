"""Remake the figures of docs/results/README.md, and fail if a policy has lost its published lead.

With no PART, all of them run but for random-buildings and random-buttons, which first have to
tune ETD for each building. Where no weights of tuned ETD are shipped, as for a price on energy, the
first run searches for them and later runs reuse them.
"""

import argparse
import io
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import redirect_stdout

from benchmarks.command_line import by_name, parse_parts
from benchmarks.quality.building_options import calls, parking
from benchmarks.quality.buttons import buttons
from benchmarks.quality.drivers import drivers
from benchmarks.quality.energy import energy
from benchmarks.quality.general_policy import changed_scenarios, random_buildings, random_buttons
from benchmarks.quality.method import EPISODES
from benchmarks.quality.people import people
from benchmarks.quality.published import Check
from benchmarks.quality.short_trainings import short_trainings
from benchmarks.quality.standard_scenarios import standard
from benchmarks.quality.towers import systems, towers
from utils.machine.threads import ONE_THREAD

# The longest come first, so that the workers end at about the same time.
_USUAL = by_name(
    energy,
    buttons,
    drivers,
    short_trainings,
    towers,
    systems,
    standard,
    people,
    changed_scenarios,
    calls,
    parking,
)
_PARTS = by_name(random_buildings, random_buttons) | _USUAL


def run_part(name: str, episodes: int) -> tuple[str, Check]:
    """What the part printed comes back whole, so that the parts' tables do not mix."""
    check = Check(episodes)
    with redirect_stdout(io.StringIO()) as printed:
        _PARTS[name](check)
    return printed.getvalue(), check


def main() -> None:
    parser = argparse.ArgumentParser("make results ARGS=", description=__doc__)
    parser.add_argument(
        "--episodes",
        type=int,
        default=EPISODES,
        help="of each race. With fewer than 100, a lead can look lost by chance",
    )
    parser.add_argument("--workers", type=int, default=2, help="the parts that run at once")
    arguments = parse_parts(parser, _PARTS)
    if arguments.episodes < 2 or arguments.workers < 1:
        parser.error("it needs at least two episodes and one worker")

    # The workers share the terminal, so they show their progress as lines and not as bars.
    os.environ.update(ONE_THREAD, TTY_COMPATIBLE="0")
    started, differences, failures = time.monotonic(), [], []
    with ProcessPoolExecutor(arguments.workers, multiprocessing.get_context("spawn")) as pool:
        names = {
            pool.submit(run_part, name, arguments.episodes): name
            for name in arguments.parts or _USUAL
        }
        for done, future in enumerate(as_completed(names), start=1):
            name, (printed, check) = names[future], future.result()
            progress = f"part {done} of {len(names)}, after {time.monotonic() - started:.0f} s"
            print(f"\n## {name} ({progress})\n\n{printed}", flush=True)
            differences += [f"- {name}: {text}" for text in check.differences]
            failures += [f"- {name}: {text}" for text in check.failures]
    if differences:
        print("These figures differ from the published ones:", *differences, sep="\n", flush=True)
    if failures:
        sys.exit("\n".join(["These results do not hold:", *failures]))
    print("Every lead holds.")


if __name__ == "__main__":
    main()
