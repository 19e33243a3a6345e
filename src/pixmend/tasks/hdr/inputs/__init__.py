"""What the networks read of a photo, made without PyTorch, in training and in use alike."""
