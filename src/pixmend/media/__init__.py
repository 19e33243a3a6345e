"""Files to NumPy arrays and back, with their metadata. Codec libraries are imported on first use."""
