"""The engines that draw profiles and parameters in Markov chains."""
