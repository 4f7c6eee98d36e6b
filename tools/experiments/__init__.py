"""The data, tables and ablations of the strict experiments."""
