"""hazardlang: write the hazard, get the fit."""
