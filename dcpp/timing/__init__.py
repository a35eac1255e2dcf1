"""``dcpp bench``: the time and memory that the commands take."""
