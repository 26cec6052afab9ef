"""EM with its restarts and stopping rules, and the samplers."""
