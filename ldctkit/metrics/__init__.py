"""Image-quality metrics, as pure functions on arrays of Hounsfield units."""
