"""What to remove: from the user's marks to each frame's hole, and frames with that hole painted over."""
