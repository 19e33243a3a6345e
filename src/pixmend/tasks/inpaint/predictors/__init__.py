"""The default `fill`, the pipeline around an FGT `network`, and the completion of `flow` for scoring."""
