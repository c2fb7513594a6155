"""The first stage: which samples one rank loads in each step of an epoch."""
