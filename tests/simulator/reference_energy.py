"""The energy of a flight by docs/reference/energy.md, for the reference models."""

from dataclasses import dataclass

RIDER_KG = 75.0
GRAVITY_M_S2 = 9.81
ROTATING_PARTS = 1.15
J_PER_WH = 3600.0


@dataclass(frozen=True)
class Drive:
    rated_load_kg: float = 1000.0
    car_mass_kg: float = 1100.0
    balance: float = 0.5
    friction_n: float = 400.0
    efficiency: float = 0.8
    regeneration: float = 0.0
    door_w: float = 350.0


def peak(distance_m: float, flight_s: float, top_speed_m_s: float) -> tuple[float, float]:
    """The peak speed of a flight without its levelling, and the distance in which it is reached.

    Speeding up is symmetric about its middle, so its mean speed is half the peak, and braking
    mirrors it. A flight that never cruises thus peaks at twice its mean speed. Either way, the two
    ramps together fall short of a whole flight at the peak speed by their own length.
    """
    speed_m_s = min(top_speed_m_s, 2 * distance_m / flight_s)
    return speed_m_s, (speed_m_s * flight_s - distance_m) / 2


def flight_wh(
    drive: Drive, rise_m: float, riders: float, flight_s: float, top_speed_m_s: float
) -> float:
    """What the motor draws. `rise_m` is negative on the way down, and a rider is 75 kg."""
    distance_m, direction = abs(rise_m), 1 if rise_m > 0 else -1
    speed_m_s, ramp_m = peak(distance_m, flight_s, top_speed_m_s)
    load_kg, excess_kg = riders * RIDER_KG, drive.balance * drive.rated_load_kg
    force_n = direction * (load_kg - excess_kg) * GRAVITY_M_S2 + drive.friction_n
    kinetic_j = ROTATING_PARTS * (2 * drive.car_mass_kg + excess_kg + load_kg) * speed_m_s**2 / 2
    works_j = (
        kinetic_j + force_n * ramp_m,
        force_n * (distance_m - 2 * ramp_m),
        force_n * ramp_m - kinetic_j,
    )
    drawn_j = sum(j / drive.efficiency if j > 0 else j * drive.regeneration for j in works_j)
    return drawn_j / J_PER_WH
