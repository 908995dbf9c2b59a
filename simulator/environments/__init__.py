"""What the environments for Gymnasium and PettingZoo share."""
