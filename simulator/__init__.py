"""The simulated building: scenarios, the compiled kernel, and views of it."""
