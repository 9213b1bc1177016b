"""A blinded reader study: its stored form, the page that readers see, and its results."""
