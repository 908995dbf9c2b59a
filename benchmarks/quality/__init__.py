"""How good the policies, the baselines and the learners are. `make results` is in results.py."""
