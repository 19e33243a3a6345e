"""Scenes in linear light, real and made up, and the photos that cameras take of them."""
