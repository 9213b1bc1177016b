"""The one CT viewer, and the guarded server of the pages that show it."""
