"""Every public call, on data that no other benchmark uses."""
