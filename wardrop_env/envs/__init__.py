"""PettingZoo, Gymnasium and SB3 adapters over the engine. Users reach them by `routing_v0`."""
