"""Playing a race's episodes."""
