"""From neighbours to predictions and scores."""
