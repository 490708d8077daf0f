"""Arrays in, arrays out. Installed as `gputrees.kernels`; nothing here is public."""
