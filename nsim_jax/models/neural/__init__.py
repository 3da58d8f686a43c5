"""The default model: gravity times small networks, with zone and pair effects."""
