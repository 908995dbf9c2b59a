"""Whatever picks a car: heuristics, networks and the DQN agent."""
