"""The trainer, for any task."""
