"""Plan, run and publish series."""
