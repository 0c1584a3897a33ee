"""A cabin simulator: drivers, what they do, and what detectors would report of them.

Space is in metres from the middle of the driver's hips: x to their left, y up, z ahead.
Anything that moves is an array with one row for each tick.
"""
