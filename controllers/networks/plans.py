"""Networks from rows with plans, [decision, feature], to scaled Q-values, [decision, car]."""

from collections.abc import Callable

from controllers.networks.layers import Array, Kit, Layer, Layers, Network, activate, on_rows
from controllers.observations import Inputs, split_features, zero_inputs
from controllers.parts.spec import flat_sizes
from simulator.kernel.rows.flat import layout
from simulator.kernel.rows.relative import RelativeColumn

_USUAL_CARS = 4


class PlanNetwork(Network):
    """Q(state, car) = the known reward + γ·V(all the cars' plans after the assignment).

    V encodes each car's plan with one shared network, sums over the cars, and maps that and
    the recent traffic to a number. With γ = 0 this is ETD, so all that it learns is foresight.
    """

    def build(self, kit: Kit) -> None:
        hparams = self.hparams
        at, width = layout(hparams.num_floors, hparams.num_elevators), hparams.hidden_size
        self.encoder = kit.layers([at.plan_size, width, width])
        self.traffic = kit.dense(self._context(zero_inputs(hparams)).shape[1], width, bias=False)
        self.head = kit.layers([width, width, width, 1])

    def __call__(self, fvs: Array) -> Array:
        inputs = split_features(fvs, self.hparams)
        encoded = self._encode(inputs.plans)
        without, with_rider = encoded[:, 0], encoded[:, 1]
        # Only the chosen car's plan differs between actions: two encodings per car serve them all.
        sums = _sum_over_cars(without)[:, None] + with_rider - without
        values = self._value(sums, self._context(inputs)[:, None])
        return inputs.reward + self.hparams.gamma * values

    def value_of(self, inputs: Inputs, plans: Array) -> Array:
        """V, if the cars have these plans, [row, car, column]."""
        return self._value(_sum_over_cars(self._encode(plans)), self._context(inputs))

    def _encode(self, plans: Array) -> Array:
        return on_rows(lambda rows: activate(self.encoder(rows)), plans)

    def _value(self, sums: Array, context: Array) -> Array:
        return on_rows(self.head, sums + self.traffic(context))[..., 0]

    def _context(self, inputs: Inputs) -> Array:
        return self.xp.concatenate([inputs.traffic, inputs.extra], axis=1)


def _sum_over_cars(encoded: Array) -> Array:
    """[row, car, unit] to [row, unit]. XLA adds a few slices faster than it reduces an axis."""
    return sum((encoded[:, car] for car in range(1, encoded.shape[1])), encoded[:, 0])


class AnyBuildingNetwork(Network):
    """`PlanNetwork` for any number of floors and cars.

    The building and its traffic set the gain and the offset of each unit that reads a plan. The
    encodings are averaged over the cars, and V grows with the riders that the cars hold.
    """

    def build(self, kit: Kit) -> None:
        inputs, width = zero_inputs(self.hparams), self.hparams.hidden_size
        self.context = kit.layers([self._context(inputs).shape[1], width, 3 * width])
        self.reader = kit.dense(inputs.plans.shape[-1], width, bias=False)
        self.encoder = kit.dense(width, width)
        self.head = kit.layers([width, width, width])
        self.value = kit.dense(width, 1, from_zero=True)

    def __call__(self, fvs: Array) -> Array:
        inputs = split_features(fvs, self.hparams)

        def sums(encode: Layer) -> Array:
            without, with_rider = encode(inputs.plans[:, 0]), encode(inputs.plans[:, 1])
            return without.sum(axis=1, keepdims=True) + with_rider - without

        return inputs.reward + self.hparams.gamma * self._values(inputs, sums)

    def value_of(self, inputs: Inputs, plans: Array) -> Array:
        """V, if the cars have these plans, [row, car, column]."""
        return self._values(inputs, lambda encode: encode(plans).sum(axis=1, keepdims=True))[:, 0]

    def _values(self, inputs: Inputs, sums: Callable[[Layer], Array]) -> Array:
        """`sums` adds up the encodings of the cars, for each choice: [row, choice, unit]."""
        xp, room = self.xp, inputs.traffic[:, :1]
        gain, offset, background = xp.split(self.context(self._context(inputs))[:, None], 3, -1)
        is_a_car = inputs.plans[:, 0, :, RelativeColumn.IS_A_CAR, None]

        def encode(plans: Array) -> Array:
            read = activate(on_rows(self.reader, plans) * (1 + gain) + offset)
            return is_a_car * activate(on_rows(self.encoder, read))

        cars = xp.maximum(is_a_car.sum(axis=1, keepdims=True), 1)
        hidden = on_rows(self.head, sums(encode) * (_USUAL_CARS / cars) + background)
        return room * on_rows(self.value, activate(hidden))[..., 0]

    def _context(self, inputs: Inputs) -> Array:
        """Without the room in the cars, which comes first."""
        return self.xp.concatenate([inputs.traffic[:, 1:], inputs.extra], axis=1)


class FlatNetwork(Network):
    """Dense layers on the whole row, with a duelling head that adds to the known reward.

    The head starts at zero, so an untrained network is ETD, and noise in the returns goes into the
    state's value and not into the choice. The advantages read a layer of bounded length: else a
    long queue makes them large, and their noise makes the queue longer still.
    """

    def build(self, kit: Kit) -> None:
        *sizes, cars = flat_sizes(self.hparams)
        self.layers = kit.layers(sizes).layers
        self.value = kit.dense(sizes[-1], 1, from_zero=True)
        self.advantages = kit.dense(sizes[-1], cars, from_zero=True)
        self.known_weight = kit.one()  # 0 in a loop with another reward

    def __call__(self, fvs: Array) -> Array:
        x = activate(Layers(self.layers)(fvs))
        advantages = self.advantages(x / self.xp.sqrt(1 + (x * x).sum(axis=1, keepdims=True)))
        known = self.untrained(self.known_weight) * split_features(fvs, self.hparams).reward
        return known + self.value(x) + advantages - advantages.mean(axis=1, keepdims=True)


class PlainFlatNetwork(Network):
    """The flat network of `learn.py`: dense layers, and no head."""

    def build(self, kit: Kit) -> None:
        self.layers = kit.layers(flat_sizes(self.hparams)).layers

    def __call__(self, fvs: Array) -> Array:
        return Layers(self.layers)(fvs)
