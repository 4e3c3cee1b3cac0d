"""One batched round of a game: load the edges, price them, add noise, give feedback.

Every environment, simulation and controller plays its rounds here.
"""
