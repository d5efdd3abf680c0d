"""From checked arguments to a backend and back."""
