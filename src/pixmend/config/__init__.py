"""Recipes: their typed keys, and reading them from YAML."""
