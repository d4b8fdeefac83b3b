"""Fast forms of what torch does plainly."""
