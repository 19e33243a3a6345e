"""The flow `solver`, and the running of a `network`. Only the second imports PyTorch."""
