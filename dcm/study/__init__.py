"""This package holds Monte Carlo studies: their files and plans, their stored fits, and the measures of those."""
