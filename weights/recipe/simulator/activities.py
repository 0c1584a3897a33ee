"""What drivers do, each as a few postures in a row."""

from collections.abc import Callable
from dataclasses import replace

from .cabin import LEFT, RIGHT, Cabin, outward
from .maths import Array, Random, pick, vector
from .posture import Gaze, Hand, Held, Posture, at_head, at_rest, in_front, on_wheel

Activity = Callable[[Random, Cabin], list[Posture]]


def road(rng: Random) -> Array:
    return rng.normal(0, [6, 2.5, 3])


def steering(rng: Random, cabin: Cabin) -> dict[int, Hand]:
    resting = pick(rng, {None: 6.5, cabin.inner_hand: 2.3, 1 - cabin.inner_hand: 1.2})
    return {hand: (at_rest if hand == resting else on_wheel)(rng, cabin, hand) for hand in (LEFT, RIGHT)}


def busy_with(rng: Random, cabin: Cabin, hand: int, busy: Hand, steers: float) -> dict[int, Hand]:
    """The other hand is on the wheel with the chance `steers`."""
    return {hand: busy, 1 - hand: (on_wheel if rng.random() < steers else at_rest)(rng, cabin, 1 - hand)}


def either_hand(rng: Random, cabin: Cabin) -> int:
    return cabin.inner_hand if rng.random() < 0.62 else 1 - cabin.inner_hand


def drive(rng: Random, cabin: Cabin) -> list[Posture]:
    hands, torso = steering(rng, cabin), rng.normal([0, 1, 0], [2, 3.5, 2])
    return [Posture(rng.uniform(1.2, 2.6), hands, head=road(rng), torso=torso) for _ in range(2)]


def check_mirror(rng: Random, cabin: Cabin) -> list[Posture]:
    before, after = drive(rng, cabin)
    yaw, pitch = pick(rng, {(24, -8): 2, (-32, 5): 2, (45, 4): 1})
    head = vector(-cabin.inboard * yaw, pitch, 0) * rng.uniform(0.6, 1.2)
    glance = replace(before, seconds=rng.uniform(0.4, 0.8), gaze=Gaze.MIRROR, head=head, arrival=0.3)
    return [before, glance, replace(after, arrival=0.3)]


def look_away(rng: Random, cabin: Cabin) -> list[Posture]:
    hands = steering(rng, cabin)

    def look() -> Posture:
        side = rng.choice([-1.0, 1.0])
        targets = [
            (4.0, vector(side * rng.uniform(38, 90), rng.normal(3, 10), rng.normal(0, 6))),
            (0.7, vector(side * rng.uniform(90, 125), rng.normal(5, 10), 0)),
            (2.2, vector(rng.normal(0, 14), rng.uniform(24, 55), rng.normal(0, 5))),
            (1.8, vector(side * rng.uniform(28, 70), rng.uniform(18, 55), rng.normal(0, 8))),
            (0.7, vector(rng.normal(0, 18), -rng.uniform(27, 50), rng.normal(0, 5))),
        ]
        head = targets[pick(rng, {index: weight for index, (weight, _) in enumerate(targets)})][1]
        torso = vector(0.18 * head[0], rng.uniform(0, 8), rng.normal(0, 4))
        return Posture(rng.uniform(0.9, 2.6), hands, Gaze.AWAY, head, torso, arrival=rng.uniform(0.35, 0.9))

    return [look() for _ in range(rng.integers(1, 4))]


def rest_hands(rng: Random, cabin: Cabin) -> list[Posture]:
    hands = {hand: at_rest(rng, cabin, hand) for hand in (LEFT, RIGHT)}
    if rng.random() < 0.3:
        hands = {hand: Hand(cabin.shoulders + vector(-0.12 * outward(hand), -0.22, 0.2)) for hand in hands}
    return [Posture(rng.uniform(2, 4), hands, head=road(rng))]


def phone_call(rng: Random, cabin: Cabin) -> list[Posture]:
    hand = either_hand(rng, cabin)
    hands = busy_with(rng, cabin, hand, at_head(rng, hand, 0.095, -0.05, 0.035, Held.PHONE), 0.8)
    tilt = vector(0, 2, -outward(hand) * rng.uniform(0, 14))
    return [Posture(rng.uniform(1.5, 2.5), hands, head=1.4 * road(rng) + tilt, arrival=0.9) for _ in range(2)]


def use_device(rng: Random, cabin: Cabin) -> list[Posture]:
    """Reads or types on a phone, tablet or book, perhaps with a glance at the road."""
    held = pick(rng, {Held.PHONE: 7, Held.TABLET: 2, Held.BOOK: 1})
    hand, height = either_hand(rng, cabin), rng.beta(1.2, 1.7)
    hands = busy_with(rng, cabin, hand, in_front(rng, cabin, hand, height, held), 0.65)
    if rng.random() < (0.25 if held is Held.PHONE else 0.8):
        hands[1 - hand] = in_front(rng, cabin, 1 - hand, height, None)
    head = vector(-outward(hand) * rng.uniform(-3, 28), (40 - 26 * height) * rng.uniform(0.6, 1.25), rng.normal(0, 5))
    torso = vector(0.3 * head[0], rng.uniform(0, 12), rng.normal(0, 3))
    looking = Posture(rng.uniform(1.8, 3.2), hands, Gaze.AWAY, head, torso, arrival=0.9)
    glance = replace(looking, seconds=rng.uniform(0.5, 1.0), gaze=Gaze.ROAD, head=road(rng), arrival=0.35)
    return [looking, glance, replace(looking, arrival=0.35)] if rng.random() < 0.4 else [looking]


def drink(rng: Random, cabin: Cabin) -> list[Posture]:
    hand = either_hand(rng, cabin)
    hands = busy_with(rng, cabin, hand, in_front(rng, cabin, hand, rng.uniform(0.3, 0.8), Held.DRINK), 0.85)
    holding = Posture(rng.uniform(0.7, 1.3), hands, head=road(rng))
    cup = at_head(rng, hand, 0.035, rng.uniform(-0.12, -0.04), rng.uniform(0.14, 0.26), Held.DRINK)
    head = road(rng) + vector(0, -rng.uniform(0, 28), 0)
    return [holding, replace(holding, seconds=rng.uniform(1.8, 3.4), hands=hands | {hand: cup}, head=head)]


def groom(rng: Random, cabin: Cabin) -> list[Posture]:
    hand = either_hand(rng, cabin)
    busy = at_head(rng, hand, rng.uniform(0, 0.1), rng.uniform(-0.08, 0.13), rng.uniform(0, 0.14), None)
    return [Posture(rng.uniform(1.8, 3), busy_with(rng, cabin, hand, busy, 0.75), head=2 * road(rng), occupied=True)]


def reach(rng: Random, cabin: Cabin) -> list[Posture]:
    # As if the middle of the car were to the right: the hand's place, the torso, and the head.
    targets = [
        ((0.36, 0.36, 0.52), (4, 10, 7), (30, 16, 2)),  # the console
        ((0.72, 0.16, 0.5), (15, 32, 30), (42, 28, 12)),  # the glove box
        ((0.62, 0.08, 0.12), (22, 14, 20), (62, 32, 6)),  # the passenger's seat
        ((0.45, 0.28, -0.55), (48, 8, 16), (95, 12, 4)),  # the back seat
        ((0.2, -0.2, 0.5), (5, 50, 22), (15, 45, 10)),  # the floor
    ]
    place, torso, head = (vector(*values) for values in targets[pick(rng, {0: 3, 1: 1, 2: 1, 3: 1.5, 4: 1})])
    mirror = vector(-cabin.inboard, 1, -cabin.inboard) * rng.uniform(0.75, 1.25, 3)
    hand = Hand(place * vector(cabin.inboard, 1, 1) + rng.normal(0, 0.04, 3))
    hands = busy_with(rng, cabin, cabin.inner_hand, hand, 0.8)
    return [Posture(rng.uniform(2, 3.6), hands, Gaze.AWAY, head * mirror, torso * mirror, occupied=True, arrival=1.0)]


def slump(rng: Random, cabin: Cabin) -> list[Posture]:
    side = rng.choice([-1.0, 1.0])
    slumps = [
        ((0, rng.uniform(0, 35), 0), (0, rng.uniform(32, 65), 0)),
        ((0, 0, side * rng.uniform(6, 26)), (side * 12, 12, side * rng.uniform(26, 52))),
        ((0, -rng.uniform(0, 18), 0), (side * 10, -rng.uniform(26, 48), side * 10)),
    ]
    torso, head = (vector(*angles) + rng.normal(0, 4, 3) for angles in slumps[pick(rng, {0: 2, 1: 2, 2: 1})])
    hands = steering(rng, cabin) if rng.random() < 0.35 else {hand: at_rest(rng, cabin, hand) for hand in (LEFT, RIGHT)}
    return [Posture(rng.uniform(2.5, 4.5), hands, Gaze.AWAY, head, torso, occupied=True, arrival=rng.uniform(0.8, 1.8))]


# This makes two windows in five ready, as in the paper's data.
DRIVING_SHARE = 0.41
DRIVING: dict[Activity, float] = {drive: 3, check_mirror: 1}
DISTRACTIONS: dict[Activity, float] = {
    look_away: 5,
    use_device: 4,
    phone_call: 2.2,
    drink: 1.8,
    reach: 2,
    slump: 1.6,
    rest_hands: 0.8,
    groom: 0.5,
}


# The activities that the crate tells apart.
NAMES: dict[Activity, str] = {
    drive: "driving",
    check_mirror: "driving",
    rest_hands: "road_checking",
    phone_call: "phone_call",
    drink: "drinking",
    reach: "reaching",
    **dict.fromkeys((look_away, slump, groom), "other"),
}


def script(
    rng: Random, cabin: Cabin, seconds: float, distractions: dict[Activity, float] = DISTRACTIONS
) -> list[Posture]:
    """Driving and distractions in turn, for at least this long."""
    postures: list[Posture] = []
    while sum(posture.seconds for posture in postures) < seconds:
        drives = rng.random() < (DRIVING_SHARE if distractions is DISTRACTIONS else DRIVING_SHARE / 2)
        activity = pick(rng, DRIVING if drives else distractions)
        postures += [replace(it, activity=it.activity or NAMES.get(activity, "")) for it in activity(rng, cabin)]
    return postures
