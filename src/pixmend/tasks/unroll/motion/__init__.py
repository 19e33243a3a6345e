"""When each row was read, how each pixel moves, and redrawing a frame from that. It needs no PyTorch."""
