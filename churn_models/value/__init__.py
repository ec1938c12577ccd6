"""What is lost if a customer churns, learned from what customers went on to spend."""
