"""Many buildings as one thing to train on."""
