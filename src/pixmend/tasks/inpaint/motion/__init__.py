"""Measuring flow around the holes, completing it inside them, and carrying content along it."""
