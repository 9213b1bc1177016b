"""Score series, gather evidence on what a method did to them, and report it."""
