"""Sets in the layouts of other tools."""
