"""The trainer, the evaluator and the report, on a task so small that a run takes a moment."""
