"""Helpers that know nothing of neighbours: argument checks, resource limits, extras and files."""
