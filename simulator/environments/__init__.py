"""What the Gymnasium environments share."""
