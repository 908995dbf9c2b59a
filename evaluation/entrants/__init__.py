"""Who races: sets of runs, stored policies, and the riders that those have not met."""
