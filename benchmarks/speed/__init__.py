"""How fast the simulator and training are. These need an idle machine."""
