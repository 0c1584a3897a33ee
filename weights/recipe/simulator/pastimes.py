"""The four uses of a tablet in Yang et al. (2021), and checking the road during them.

How each is held and touched is our guess. Real people's will be less alike, and overlap more.
"""

from dataclasses import replace

import numpy as np

from .activities import Activity, drink, either_hand, groom, look_away, phone_call, reach, rest_hands, road, slump
from .cabin import Cabin
from .maths import Random, pick, vector
from .posture import Gaze, Hand, Held, Posture, at_rest, in_front


def engaged(rng: Random, name: str, hands: dict[int, Hand], height: float) -> list[Posture]:
    head = vector(rng.normal(0, 6), (40 - 26 * height) * rng.uniform(0.8, 1.2), rng.normal(0, 4))
    torso = vector(0, rng.uniform(0, 14) * (1 - height), rng.normal(0, 2))
    busy = Posture(rng.uniform(2.5, 4), hands, Gaze.AWAY, head, torso, arrival=0.9, activity=name)
    check = replace(
        busy, seconds=rng.uniform(1, 1.8), gaze=Gaze.ROAD, head=road(rng), arrival=0.35, activity="road_checking"
    )
    return [busy, check, replace(busy, seconds=1.5, arrival=0.35)] if rng.random() < 0.35 else [busy]


def device(rng: Random) -> Held:
    return pick(rng, {Held.TABLET: 3, Held.PHONE: 1})


def watch(rng: Random, cabin: Cabin) -> list[Posture]:
    """One hand holds it up and still. The other rests."""
    hand, height = either_hand(rng, cabin), rng.uniform(0.55, 0.95)
    hands = {hand: in_front(rng, cabin, hand, height, device(rng)), 1 - hand: at_rest(rng, cabin, 1 - hand)}
    return engaged(rng, "watching", hands, height)


def read(rng: Random, cabin: Cabin) -> list[Posture]:
    """It is held at the chest, and the other hand slowly scrolls or turns a page."""
    hand, height = either_hand(rng, cabin), rng.uniform(0.3, 0.6)
    scrolling = replace(
        in_front(rng, cabin, 1 - hand, height, None), fidget=(0.005, 0.025, 0.01), tempo=rng.uniform(0.3, 0.6)
    )
    held = Held.BOOK if rng.random() < 0.4 else device(rng)
    return engaged(rng, "reading", {hand: in_front(rng, cabin, hand, height, held), 1 - hand: scrolling}, height)


def play(rng: Random, cabin: Cabin) -> list[Posture]:
    """Both hands hold it up, and rock it quickly."""
    hand, height, tempo = either_hand(rng, cabin), rng.uniform(0.55, 0.95), rng.uniform(1.3, 2.2)
    holds = {hand: device(rng), 1 - hand: None}
    hands = {
        side: replace(in_front(rng, cabin, side, height, holds[side]), fidget=(0.01, 0.035, 0.02), tempo=tempo)
        for side in holds
    }
    return engaged(rng, "playing", hands, height)


def answer(rng: Random, cabin: Cabin) -> list[Posture]:
    """It lies near the lap, and the other hand goes from box to box above it."""
    hand, height = either_hand(rng, cabin), rng.uniform(0, 0.25)
    tapping = in_front(rng, cabin, 1 - hand, height, None)
    tapping = Hand(tapping.place + np.array([0, 0.07, -0.02]), fidget=(0.05, 0.025, 0.03), tempo=rng.uniform(0.7, 1.2))
    return engaged(
        rng, "questionnaire", {hand: in_front(rng, cabin, hand, height, device(rng)), 1 - hand: tapping}, height
    )


PASTIMES: dict[Activity, float] = {
    **dict.fromkeys((watch, read, play, answer), 3),
    **dict.fromkeys((phone_call, drink, reach, rest_hands, look_away), 1.5),
    slump: 0.5,
    groom: 0.3,
}
