"""Model files: our own format, and safe reading of other people's checkpoints."""
