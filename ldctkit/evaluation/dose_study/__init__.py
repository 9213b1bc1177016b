"""Can a protocol's dose be lowered, and by how much? docs/dose-study.md describes the method."""
