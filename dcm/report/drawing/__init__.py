"""The parts from which all charts are built. Each chart is a matplotlib figure, and pyplot is never used."""
