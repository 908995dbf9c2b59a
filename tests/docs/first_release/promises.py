"""The first release's flags, and the checks that every release's lists go through."""

import importlib
import inspect
import io
import re
from contextlib import redirect_stdout, suppress
from operator import attrgetter
from pathlib import Path

NAMES = Path(__file__).with_name("names.txt")
SCENARIO_FLAGS = "--scenario --trace --columns --date-order --demand --warmup --seed"
RUN_FLAGS = f"""{SCENARIO_FLAGS}
    --run-dir --resume --checkpoint-every-s --eval-every-iterations --eval-episodes --test-episodes
    --stop-iters --training-iterations --stop-timesteps --stop-seconds --stop-reward --as-test
    --simulators --evolvers --asynchronous --inference --aggregators --listen
    --local-mode --address --placement --placement-timeout-s --trainer-resources
    --simulator-resources --replay-resources --aggregator-resources --evaluator-resources
    --nn-sizes --hidden-size --batch-size --gamma --return-steps --learning-rate
    --final-learning-rate-share --target-rate --double-dqn --huber-delta --max-gradient-norm
    --epsilon --reward-scale --reward-centre --episode-riders --twins --shared-error --queue-limit
    --replay-megabytes --min-replay-decisions --samples-per-decision"""
FLAGS = {
    "compare": f"""{SCENARIO_FLAGS} CONTROLLER
        --episodes --reference --details --sweep --json --riders-csv --report""",
    "learn": RUN_FLAGS,
    "tune": f"{RUN_FLAGS} --vary --at-once",
}


def promised_names(path):
    """Each line of a `names.txt`, with its module."""
    for line in path.read_text().splitlines():
        if line[:1].isalpha():
            module = line
        elif line.startswith(" "):
            yield module, line.strip()


def check_promise(owner, promise):
    """The name is in this module, and any call that was right then is still right."""
    name, called, arguments = promise.removesuffix(")").partition("(")
    path, _, last = name.rpartition(".")
    owner = attrgetter(path)(owner) if path else owner
    assert hasattr(owner, last) or last in getattr(owner, "__dataclass_fields__", ()), name
    if not called:
        return
    now = inspect.signature(getattr(owner, last)).parameters
    now = {key: value for key, value in now.items() if key != "self" and key[0] != "_"}
    by_position = arguments.partition("*")[0].replace("=", "").split()
    positional = [key for key, value in now.items() if value.kind == value.POSITIONAL_OR_KEYWORD]
    assert positional[: len(by_position)] == by_position, f"{name} now takes {positional}"
    then = arguments.replace("*", "").split()
    assert {word.removesuffix("=") for word in then} <= set(now), f"{name} now takes {list(now)}"
    required = [value for value in now.values() if value.default is value.empty]
    required = {value.name for value in required if value.kind != value.VAR_KEYWORD}
    assert required <= set(then), f"{name} now needs {required}"


def flags_of(command):
    """Those that `--help` has an entry for. A mention in another flag's help does not count."""
    with redirect_stdout(io.StringIO()) as printed, suppress(SystemExit):
        importlib.import_module(command).main(["--help"])
    entries = re.findall(r"^  (\S.*?)(?:  |$)", printed.getvalue(), re.MULTILINE)
    return {form.split()[0] for entry in entries for form in entry.split(", ")}
