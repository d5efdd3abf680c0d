"""Turning what users pass into checked matrices and labels."""
