"""CT physics on plain arrays: projection, noise and phantoms."""
