"""The HTML report: one file that needs no network, and holds no patient name, ID or path."""
