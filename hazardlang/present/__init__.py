"""What people look at: tables, equations, plots and the page. Nothing here estimates a model."""
