"""Trains the networks that look at pixels, in PyTorch. `drivernet train` does the rest."""
