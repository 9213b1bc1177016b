"""The whole workflow on a phantom: simulate a low dose, denoise it, and report."""
