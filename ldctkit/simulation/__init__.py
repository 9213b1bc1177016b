"""A scan as it would be at a lower dose."""
