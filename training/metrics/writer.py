"""A run's record of itself: `metrics.jsonl`, TensorBoard's events, the terminal and the summary."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

from training.metrics.counters import Counters, Totals
from training.metrics.tensorboard import Events
from training.roles.messages import AnyScore, BufferSize, HeldOutScore, Report, Update
from training.run_folder import Line, RunFolder
from utils.machine.version import version


class MetricsWriter:
    def __init__(
        self, folder: RunFolder, tell: Callable[[str], None], show: Callable[[float, str], None]
    ) -> None:
        """`tell` prints a line, and `show` takes the share that is done and a status."""
        self._folder, self._tell, self._show = folder, tell, show
        self.counters = Counters()
        self.on_iteration: Callable[[Line], object] | None = None
        self._told = 0  # the last iteration that it has had
        self._events: Events | None = None
        self._devices: list[str] = []
        self._said: list[str] = []  # since the last line
        # A score belongs in the line of the weights that earned it, so lines wait for theirs.
        self._unwritten: list[Line] = []

    def begin(self, unwritten: Sequence[Line], roles: Totals) -> None:
        """Start, or go back to a checkpoint. Any later lines describe lost work, and are
        removed."""
        self._unwritten = copy.deepcopy(list(unwritten))
        if self._events is None:
            self.counters.roles |= copy.deepcopy(roles)
        else:
            self._events.close()
        first = unwritten[0]["iteration"]
        self._told = max(self._told, unwritten[-1]["iteration"])
        self._folder.cut_metrics(first)
        self._events = Events(self._folder.path, first)

    def state(self) -> tuple[list[Line], Totals]:
        """What `begin` takes."""
        return copy.deepcopy((self._unwritten, self.counters.roles))

    def use_devices(self, devices: list[str]) -> None:
        """Note and print the device of each learner."""
        self._devices = devices
        who = "The learners run" if len(devices) > 1 else "The trainer runs"
        self._tell(f"{who} on: {', '.join(devices)}")

    def say(self, event: str) -> None:
        self._said.append(event)
        self._tell(event)

    def trained(
        self,
        update: Update,
        buffer: BufferSize,
        riders: int,
        elapsed_s: float,
        samples: int,
        share_done: float,
    ) -> None:
        before, iteration = self._unwritten[-1], update.snapshot.version
        rate = (buffer.timesteps - before["timesteps"]) / (elapsed_s - before["elapsed_s"])
        oldest = self.counters.take_oldest_version()
        line = {
            "iteration": iteration,
            "elapsed_s": elapsed_s,
            "timesteps": buffer.timesteps,
            "riders": riders,
            "decisions_per_s": rate,
            "loss": update.loss,
            "learning_rate": update.learning_rate,
            **update.figures,
            **self.counters.take_played(),
            "replay_decisions": buffer.held,
            "samples_per_decision": samples / buffer.timesteps,
            "weights_age": None if oldest is None else max(0, iteration - 1 - oldest),
            "roles": copy.deepcopy(self.counters.roles),
        }
        if self._said:
            line["events"], self._said = self._said, []
        self._unwritten.append(line)
        status = f"iteration {iteration} | loss {update.loss:.4f}"
        self._show(share_done, f"{status} | {rate:,.0f} decisions/s" if rate else status)

    def scored(self, score: AnyScore) -> None:
        self.counters.worked("evaluator", Report(score.busy_s))
        line = next(line for line in self._unwritten if line["iteration"] == score.version)
        line["evaluation"] = score._asdict()
        side = "ahead of" if score.gain_over_etd >= 0 else "behind"
        how = ", by a fitted-Q estimate" if isinstance(score, HeldOutScore) else ""
        gain = f"{abs(score.gain_over_etd):.1%} {side} ETD"
        self._tell(f"evaluation of iteration {score.version}: {gain}{how}")

    def write_lines(self, awaited: int | None) -> None:
        """Write the lines that can no longer get a score. The latest line still can, and so can
        that of the iteration whose score is `awaited`."""
        while len(self._unwritten) > 1 and self._unwritten[0]["iteration"] != awaited:
            self._write(line := self._unwritten.pop(0))
            self._pass_on(line)

    def pass_on_the_rest(self) -> None:
        """At the end of a run that has gone well."""
        for line in self._unwritten:
            self._pass_on(line)

    def _pass_on(self, line: Line) -> None:
        if self.on_iteration and line["iteration"] > self._told:
            self._told = line["iteration"]
            self.on_iteration(copy.deepcopy(line))

    def finish(self, summary: dict[str, Any], notices: Sequence[str]) -> None:
        """Events since the last iteration are in no line, so they join the notices."""
        for line in self._unwritten:
            self._write(line)
        if self._events:
            self._events.close()
        about = {"devices": self._devices, "roles": self.counters.roles}
        notices = list(dict.fromkeys([*notices, *self._said]))
        self._folder.write_summary(
            summary | about | {"notices": notices, "hoistway_version": version()}
        )
        self._folder.write_curve()

    def _write(self, line: Line) -> None:
        self._folder.append(line)
        if self._events:
            self._events.add(line)
