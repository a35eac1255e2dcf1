"""How a hint gets into a frozen backbone."""
