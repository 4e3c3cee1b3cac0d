"""Drawing, from a game and arrays."""

from wardrop_env.plots.curves import curve, literal, new_axes, save, tidy, zoom_past_start
from wardrop_env.plots.network import NetworkDrawing, draw
from wardrop_env.plots.picture import Picture, save_gif
from wardrop_env.plots.text import as_text

__all__ = [
    "NetworkDrawing",
    "Picture",
    "as_text",
    "curve",
    "draw",
    "literal",
    "new_axes",
    "save",
    "save_gif",
    "tidy",
    "zoom_past_start",
]
