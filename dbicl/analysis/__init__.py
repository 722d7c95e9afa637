"""Simulation, scores, enrichment and association."""
