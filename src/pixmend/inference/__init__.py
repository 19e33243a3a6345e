"""The runner: windows, tiles, back ends and jobs, for any predictor. It speaks NumPy."""
