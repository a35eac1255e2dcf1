"""The signed-distance surface: its fit, its views and its mesh."""
