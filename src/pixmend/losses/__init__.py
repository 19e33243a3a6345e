"""Losses that more than one task can use. All compute in float32."""
