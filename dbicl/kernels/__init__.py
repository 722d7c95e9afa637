"""Jitted code on plain arrays."""
