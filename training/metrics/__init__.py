"""What a run reports of itself. Nothing here decides anything."""
