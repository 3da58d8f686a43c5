"""Running searches: batches, devices, progress, checkpoints."""
