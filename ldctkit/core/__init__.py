"""Stacks, transforms and provenance: what every layer above shares."""
