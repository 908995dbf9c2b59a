"""The driver that stands in where there is none. Each car sweeps up and down by the collective
rule, and pays no heed to the others."""

from simulator.kernel.compiling import inner, lean_entry
from simulator.kernel.decision import Decision
from simulator.kernel.records import UP, Array, World, Worlds, world_of
from simulator.kernel.rules.calls import is_in_set, stop_of
from simulator.kernel.rules.driving import STAY, going, idlest_move, serving


@lean_entry
def sweeping_moves(worlds: Worlds, moves: Array) -> None:
    for building, status in enumerate(worlds.status):
        is_due = status.decision == Decision.MOVE
        moves[building] = _sweep(world_of(worlds, building)) if is_due else STAY


@inner
def _sweep(world: World) -> int:
    status = world.status
    car = world.cars[status.subject]
    ahead = car.direction or UP
    for way in (ahead, -ahead):
        if status.moves[serving(way)]:
            return serving(way)
        if status.moves[going(way)] and _has_call_beyond(world, way):
            return going(way)
    return idlest_move(status.moves)


@inner
def _has_call_beyond(world: World, way: int) -> bool:
    status, car = world.status, world.cars[world.status.subject]
    for call in world.calls[: status.calls]:
        is_beyond = (stop_of(world, car, call.button) - status.origin) * way > 0
        if is_in_set(world.buttons[call.button], status.subject) and is_beyond:
            return bool(car.in_service)
    return False
