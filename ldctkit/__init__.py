"""Denoise low-dose CT. Research software, not a medical device."""
