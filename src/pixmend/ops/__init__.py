"""Image operations on arrays and tensors. Nothing here reads or writes a file."""
