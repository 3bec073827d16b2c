"""The one likelihood, as expressions. It knows neither the data nor a target."""
