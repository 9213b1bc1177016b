"""Files that hold a whole volume. Each is one series, and is held in memory whole."""
