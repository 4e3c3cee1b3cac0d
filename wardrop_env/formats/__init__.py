"""Reading games from files, and writing them."""
