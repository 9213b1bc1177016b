"""What the learned methods share: their networks' inputs, running and storing a network, and the trainer's seam."""
