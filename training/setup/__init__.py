"""From a run's settings to what it will do, checked before any work starts."""
