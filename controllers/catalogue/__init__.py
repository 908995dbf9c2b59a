"""Controllers by the names that users give them: baselines, stored policies and tuned ETD."""
