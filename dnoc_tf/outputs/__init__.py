"""Where captions go: tables, sidecars, the journal of what was written, pictures and the report."""
