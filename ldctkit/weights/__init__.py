"""Stored models: the file format, and the models that ship with the package."""
