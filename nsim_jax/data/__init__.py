"""From files and frames to checked arrays, and back to files."""
