"""What is trained on, and the held-out rule."""
