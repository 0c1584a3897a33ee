"""Draws the simulator's drivers in their cabins, with exact labels."""
