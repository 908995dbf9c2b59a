"""Settings that would have no effect on a run. One that the user has chosen is refused."""

from collections.abc import Iterable, Sequence

from training.planning.plan import Plan
from utils.errors import InputError
from utils.settings.schema import flag_name

PLACING = (
    "placement",
    "placement_timeout_s",
    "trainer_resources",
    "simulator_resources",
    "replay_resources",
    "aggregator_resources",
    "evaluator_resources",
)


def refuse_unused(chosen: Iterable[str], plans: Sequence[Plan]) -> None:
    """A setting is of use if it has an effect on any of these runs."""
    reasons = [_unused(plan) for plan in plans]
    for name in chosen:
        if all(name in each for each in reasons):
            raise InputError(f"{flag_name(name)} has no effect {reasons[0][name]}: leave it out")


def _unused(plan: Plan) -> dict[str, str]:
    """By the setting's name, why it has no effect. A user's own code may read any of `hparams`."""
    agent, collecting, reasons = plan.agent, plan.settings.collecting, {}
    if not agent.own_code.keys() & {"network", "algorithm"}:
        if agent.network in ("flat", "duelling"):
            reasons["hidden_size"] = "on a flat network, whose layers --nn-sizes gives"
        if plan.hparams.twins == 1:
            reasons["shared_error"] = "without twins"
    if not collecting.aggregators:
        reasons["aggregator_resources"] = "without --aggregators"
    if not collecting.simulators and not plan.offline:
        own = ("evolvers", "queue_limit", "simulator_resources")
        reasons |= dict.fromkeys(own, "with --simulators 0")
    if not plan.settings.test_episodes:
        reasons |= dict.fromkeys(("warmup", "baselines"), "without a final race")
    if plan.settings.cluster.local_mode:
        reasons |= dict.fromkeys(PLACING, "with --local-mode")
    return reasons
