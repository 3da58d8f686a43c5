"""Fischer's model as printed, and the experiment around it."""
