"""The simulator beside published figures. The tests use these cases too."""
