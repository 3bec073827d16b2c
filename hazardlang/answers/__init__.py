"""What is asked of a fit: parameters, reports, curves, predictions and simulated data."""
